"""A public package's own test suite, on three pools, from the API to its results."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import toolz

from tests.stack import BARE_PYTEST, job_of, user_environment, wait_for

POOLS = ["a100", "p800", "iluvatar"]


def plain_pytest_counts(folder):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "toolz"]
    said = subprocess.run(command, cwd=folder, env=user_environment(), capture_output=True).stdout
    found = re.findall(r"(\d+) (passed|failed|skipped|error)", said.decode().splitlines()[-1])
    counts = dict.fromkeys(["passed", "failed", "error", "skipped", "flaky"], 0)
    counts |= {name: int(number) for number, name in found}
    return counts | {"tests": sum(counts.values())}


def test_toolz_counts_equal_plain_pytests_and_its_log_is_live(stack, repo, tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(toolz.__file__).parent, repo.path / "toolz", ignore=ignore)
    gate = tmp_path / "gate"
    script = f"python -m pytest toolz\nuntil [ -e {gate} ]; do sleep 0.05; done\n"
    job = {"pools": POOLS, "cards": 1, "run": "bash -e test.sh"}
    commit = repo.commit({"test.sh": script}, jobs={"unit": job})
    expected = plain_pytest_counts(repo.path)
    assert expected["passed"] > 150

    run = stack.start(stack.project(repo))
    for job in run["jobs"]:
        wait_for(lambda job=job: f"{expected['passed']} passed" in stack.log(job), "the live log")
    assert [job["state"] for job in stack.get(f"/runs/{run['id']}")["jobs"]] == ["running"] * 3
    gate.touch()

    run = stack.finished(run)
    assert (run["outcome"], run["commit"]) == ("passed", commit)
    assert {job["pool"]: job["counts"] for job in run["jobs"]} == dict.fromkeys(POOLS, expected)


def test_a_failed_job_is_rerun_with_the_job_that_it_held_back(stack, repo, tmp_path):
    mended = tmp_path / "mended"
    test = f"""
        import os

        def test_sum():
            assert 1 + 1 == 2

        def test_device():
            assert os.environ["TESTYARD_POOL"] != "p800" or os.path.exists("{mended}")
    """
    jobs = {
        "unit": {"pools": POOLS, "run": BARE_PYTEST},
        "package": {"pools": ["a100"], "needs": ["unit"], "run": "git rev-parse HEAD"},
    }
    commit = repo.commit({"test_it.py": test}, jobs=jobs)
    run = stack.run(stack.project(repo))
    assert run["outcome"] == "failed"
    assert [job["outcome"] for job in run["jobs"]] == ["passed", "failed", "passed", "skipped"]

    mended.touch()
    repo.commit(message="Move the branch on")
    run = stack.rerun(run, scope="all-failed")

    assert run["outcome"] == "passed"
    assert [len(job["attempts"]) for job in run["jobs"]] == [1, 2, 1, 2]
    again = job_of(run, "unit", "p800")
    assert [each["outcome"] for each in again["attempts"]] == ["failed", "passed"]
    assert (again["counts"]["passed"], again["counts"]["flaky"]) == (2, 1)
    assert "1 failed" in stack.log(again, 0)
    assert commit in stack.log(job_of(run, "package"))
