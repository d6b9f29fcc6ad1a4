"""Coverage of an unedited script, measured by real agents on two pools."""

import yaml

LIBRARY = """\
import os

def device():
    if os.environ["TESTYARD_POOL"] == "p800":
        return "xpu"
    return "gpu"

def double(value):
    return 2 * value
"""
TESTS = """\
import os, pathlib
from ops import core

def test_device():
    assert core.device()

def test_double():
    assert core.double(2) == 4
    assert os.environ["TESTYARD_POOL"] == "a100" or pathlib.Path(os.environ["MENDED"]).exists()
"""
UNTESTED = (
    "\ndef triple(value):\n    twice = 2 * value\n    total = twice + value\n    return total\n"
)


def begin(stack, repo, mended):
    env = {"MENDED": str(mended), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    unit = {"pools": ["a100", "p800"], "cards": 1, "env": env, "run": "python -m pytest"}
    pipeline = {"jobs": {"unit": unit}, "coverage": {"sources": ["ops"], "patch_target": 75}}
    files = {"ops/__init__.py": "", "ops/core.py": LIBRARY, "test_core.py": TESTS}
    repo.commit(files | {".testyard.yml": yaml.safe_dump(pipeline)})
    return stack.project(repo)


def test_pools_cover_a_branch_together_and_a_rerun_of_failed_tests_shrinks_nothing(
    stack, repo, tmp_path
):
    run = stack.run(begin(stack, repo, tmp_path / "mended"))
    address = f"/runs/{run['id']}/coverage"
    first = stack.get(address)
    assert (run["outcome"], first["lines"], first["percent"]) == ("failed", 7, 100)
    assert [(own["hits"], own["partials"]) for own in first["pools"].values()] == [(5, 1), (5, 1)]
    alone = {each["pool"]: each["lines"] for each in stack.get(f"{address}/one-pool")["items"]}
    assert alone == {"p800": [5], "a100": [6]}

    (tmp_path / "mended").touch()
    run = stack.rerun(run, scope="failed-tests")
    assert run["outcome"] == "passed"
    assert run["jobs"][1]["attempts"][1]["counts"]["tests"] == 1
    assert stack.get(address) == first


def test_a_patch_gate_fails_a_change_whose_base_has_no_report(stack, repo, tmp_path):
    slug = begin(stack, repo, tmp_path)
    repo.git("switch", "--create", "change")
    repo.commit({"ops/core.py": LIBRARY + UNTESTED})

    waited = stack.cli("run", slug, "--ref", "change", "--base", "main", "--wait")

    assert waited.returncode == 1, waited.stderr
    assert "Gate failed: Patch coverage is 25.00% (1 of 4 lines), 50.00 points" in waited.stdout
    [run] = stack.get("/runs", project=slug)["items"]
    assert {job["outcome"] for job in run["jobs"]} == {"passed"}
    found = stack.get(f"/runs/{run['id']}/coverage")
    assert (found["base"], found["patch"]["missing"]) == (None, {"ops/core.py": [12, 13, 14]})
