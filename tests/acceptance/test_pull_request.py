"""A pull request from opening to its re-run, on real agents and a stand-in for GitHub."""

import httpx
import pytest
import yaml

from tests.github_server import GitHub, signed
from tests.stack import BARE_PYTEST, job_of, wait_for

PADDLE = """
import os, types

def synchronize():
    if os.environ["TESTYARD_POOL"] == "iluvatar":
        raise RuntimeError("(Unavailable) Paddle is not compiled with CUDA.")

device = types.SimpleNamespace(cuda=types.SimpleNamespace(synchronize=synchronize))
"""
TIMER = "import paddle\n\ndef start():\n    {}\n"
TEST = "import timer\n\ndef test_start():\n    timer.start()\n"


@pytest.fixture
def github(repo):
    with GitHub(repo) as running:
        yield running


def deliver(stack, slug, webhook):
    body, headers = signed(*webhook)
    url = f"{stack.url}/hooks/github/{slug}"
    assert httpx.post(url, content=body, headers=headers, trust_env=False).status_code == 202


def run_of(stack, slug):
    return wait_for(lambda: stack.get("/runs", project=slug)["items"], "the run")[0]


def test_one_vendor_fails_and_a_rerun_edits_the_same_comment(stack, repo, github, tmp_path):
    (tmp_path / "paddle.py").write_text(PADDLE)
    unit = {"pools": ["a100", "iluvatar"], "cards": 1, "env": {"PYTHONPATH": str(tmp_path)}}
    files = {"timer.py": TIMER.format("pass"), "test_timer.py": TEST}
    jobs = {"unit": unit | {"run": BARE_PYTEST}}
    pipeline = {"jobs": jobs, "coverage": {"sources": ["."], "patch_target": 75}}
    repo.commit(files | {".testyard.yml": yaml.safe_dump(pipeline)})
    slug = stack.project(repo, github=github.settings)
    opened = github.open({"timer.py": TIMER.format("paddle.device.cuda.synchronize()")})
    repo.commit({"README.md": "The base has moved on."})
    stack.run(slug)

    deliver(stack, slug, opened)
    wait_for(lambda: github.states().get("testyard") == "failure", "the status")

    assert github.states() == {
        "testyard": "failure",
        "testyard/gate/coverage/patch": "success",
        "testyard/unit@a100": "success",
        "testyard/unit@iluvatar": "failure",
    }
    for part in ("not compiled with CUDA", "paddle.device.synchronize()", "`change`"):
        assert part in github.report
    assert "100.00%" in github.report.partition("Coverage")[2]
    comment, before = github.own("report")[0]["id"], run_of(stack, slug)

    deliver(stack, slug, github.say("author", "/re-run all-failed"))
    wait_for(lambda: "`iluvatar`, attempt 2" in github.report and github.own("answer"), "the edit")

    run = stack.finished(before)
    attempts = [len(job_of(run, "unit", pool)["attempts"]) for pool in unit["pools"]]
    assert attempts == [1, 2]
    assert run["commit"] == before["commit"] != run["head_commit"] == github.head()
    assert [each["id"] for each in github.own("report")] == [comment]
    [answer] = github.own("answer")
    assert "unlikely to help" in answer["body"]


def test_a_github_that_hangs_holds_up_no_job(stack, repo, github):
    repo.commit(jobs={"unit": {"pools": ["a100"], "run": "true"}})
    slug = stack.project(repo, github=github.settings)
    github.answering.clear()
    deliver(stack, slug, github.open({"a": "1"}))
    run = run_of(stack, slug)
    for _ in range(3):
        deliver(stack, slug, github.say("stranger", "/cancel"))

    assert stack.finished(run)["outcome"] == "passed"
    done = stack.cli("run", slug, "change", "--base", "main", "--merge", "--wait")
    assert (done.returncode, github.statuses) == (0, [])
    github.answering.set()
    wait_for(lambda: github.states().get("testyard") == "success", "the status")
