"""What a job can tell about itself: from GitHub Actions' variables, from git and from Python."""

import json
import os
import re
import shutil
import socket
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

Facts = dict[str, Any]

_PRINT_PACKAGES = """
import platform
print(platform.python_version())
for name, version in sorted(installed_packages().items()):
    print(name + "==" + version)
"""


def describe_job(given: Facts, env: Mapping[str, str] = os.environ) -> Facts:
    """The upload's query. What was `given` wins over what can be found out."""
    given = {name: value for name, value in given.items() if value not in (None, "")}
    head = _git("rev-parse", "--verify", "HEAD")
    if named := given.get("commit"):
        given["commit"] = _commit_id(named) or named
    facts: Facts = {"job": "tests", "node": socket.gethostname(), "commit": head}
    if given.get("commit", head) == head:
        facts["branch"] = _git("symbolic-ref", "--quiet", "--short", "HEAD")
    facts |= {name: value for name, value in _from_actions(env, head).items() if value}
    if given.get("base", facts.get("base")) != facts.get("base"):
        facts.pop("base_commit", None)
    facts |= given
    if commit := _commit_id(facts["commit"]):
        shown = _git("log", "-1", "--no-show-signature", "--format=%an%n%s", commit, "--")
        author, _, subject = shown.partition("\n")
        # Escaped Chinese is nine bytes a character, and an address has room for 4,000.
        facts |= {"author": author[:50], "subject": subject[:150]}
        if not facts.get("branch"):
            facts["branch"] = _only_branch_at(commit)
    return {name: value for name, value in facts.items() if value not in (None, "")}


def checkout_paths() -> str:
    return _git("ls-files", "--full-name", "-z", "--", ":/").replace("\0", "\n")


def installed_packages(python: str | None) -> tuple[str, str] | None:
    """A Python's version and packages, listed just as Testyard's pytest plugin lists them."""
    program = shutil.which(python) if python else shutil.which("python") or shutil.which("python3")
    source = (files("workers") / "pytest_plugin/packages.py").read_text() + _PRINT_PACKAGES
    version, _, packages = _output(program, "-c", source).partition("\n") if program else ("",) * 3
    return (version, packages) if packages else None


def _from_actions(env: Mapping[str, str], head: str) -> Facts:
    ref, attempt = env.get("GITHUB_REF", ""), env.get("GITHUB_RUN_ATTEMPT", "")
    number = re.fullmatch(r"refs/pull/(\d+)/\w+", ref)
    facts: Facts = {
        "commit": env.get("GITHUB_SHA"),
        "branch": env.get("GITHUB_HEAD_REF")
        or (not number and (ref or env.get("GITHUB_REF_NAME"))),
        "base": env.get("GITHUB_BASE_REF"),
        "pr": number and int(number[1]),
        "job": env.get("GITHUB_JOB"),
        "node": env.get("RUNNER_NAME"),
        "ci_run": env.get("GITHUB_RUN_ID"),
        "attempt": attempt.isdecimal() and int(attempt),
    }
    with suppress(OSError, ValueError, KeyError, TypeError):
        pull = json.loads(Path(env["GITHUB_EVENT_PATH"]).read_bytes())["pull_request"]
        facts |= {"pr": pull["number"], "branch": pull["head"]["ref"], "base": pull["base"]["ref"]}
        tip, facts["base_commit"] = pull["head"]["sha"], pull["base"]["sha"]
        # GITHUB_SHA is GitHub's merge of the pull request into its base, or under
        # pull_request_target a commit of the base. A workflow may have checked out another.
        if head and tip in (head, *_parents(head)[1:]):
            facts["commit"] = head
        # The event's own base can be older than the one that was merged into.
        if (parents := _parents(facts["commit"] or head))[1:] == [tip]:
            facts["base_commit"] = parents[0]
    return facts


def _parents(commit: str) -> list[str]:
    """From the commit itself, since a shallow clone hides them from `git log`."""
    header = _git("cat-file", "commit", _commit_id(commit) or "HEAD^{tree}").partition("\n\n")[0]
    return re.findall(r"^parent (\w+)$", header, re.MULTILINE)


def _only_branch_at(commit: str) -> str:
    listing = ("for-each-ref", f"--points-at={commit}", "--format=%(refname)")
    refs = _git(*listing, "refs/heads", "refs/remotes").splitlines()
    names = {re.sub(r"^refs/(heads|remotes/[^/]+)/", "", ref) for ref in refs} - {"HEAD"}
    return names.pop() if len(names) == 1 else ""


def _commit_id(name: str) -> str:
    return _git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")


def _git(*arguments: str) -> str:
    return _output("git", *arguments)


def _output(*command: str) -> str:
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return "" if done.returncode else done.stdout.decode(errors="replace").strip()
