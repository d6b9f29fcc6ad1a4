"""A bare copy of one repository."""

import base64
import fcntl
import hashlib
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings
from django.core.cache.backends.locmem import LocMemCache

from orchestrator.domain.text import did_you_mean, storable
from orchestrator.errors import InvalidError
from orchestrator.git.local_refs import refs_digest
from orchestrator.git.remotes import Remote, check_ref, origin

# The first clone of a large framework over a slow link takes this long.
_FETCH_SECONDS = 1800
_FULL_ID = re.compile(r"[0-9a-f]{40}")
_BRANCHES_AND_TAGS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
_CONFIG = {
    # A run pins its commit, which must outlive a force push.
    "gc.pruneExpire": "never",
    "gc.cruftPacks": "true",
    "gc.autoDetach": "false",
    "maintenance.autoDetach": "false",
    "core.hooksPath": os.devnull,
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "60",
}
_KEPT_GIT_VARIABLES = ("GIT_SSH", "GIT_SSL", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM")
_LONGEST_ANSWER_KEPT = 2**16
_answers = LocMemCache("git", {"TIMEOUT": 600, "OPTIONS": {"MAX_ENTRIES": 200}})


class GitError(InvalidError):
    code = "repository"


class UnreachableError(GitError):
    """The same request may work later."""


@dataclass(frozen=True)
class Commit:
    id: str
    subject: str
    author: str


def mirror_key(project_id: int, url: str) -> str:
    """Per project, so that one project's token never opens a repository to another."""
    return hashlib.sha256(f"{project_id}:{url}".encode()).hexdigest()[:32]


def remote_head(remote: Remote) -> str | None:
    """The branch that the remote's HEAD names. It also proves that the remote can be read."""
    said = _run(["ls-remote", "--symref", "--", remote.url, "HEAD"], remote=remote, seconds=60)
    if said.returncode:
        raise GitError(f"Cannot read {remote.url}: {_complaint(said)}")
    head = re.search(rb"^ref: refs/heads/(.+)\tHEAD$", said.stdout, re.MULTILINE)
    return head[1].decode(errors="replace") if head else None


class Mirror:
    def __init__(self, key: str) -> None:
        self.key = key
        self.path = Path(settings.DATA_DIR, "mirrors", f"{key}.git")
        self._stamp = self.path / "refs-when-fetched"

    def git(self, *arguments: str, stdin: bytes = b"") -> bytes | None:
        """The command's output, or None if it failed."""
        done = self.run(*arguments, stdin=stdin)
        return None if done.returncode else done.stdout

    def recall(self, *arguments: str, stdin: bytes = b"") -> bytes | None:
        """As `git`, for a command that only reads. Its answer holds until the next fetch."""
        if not (state := self._state()):
            return self.git(*arguments, stdin=stdin)
        key = hashlib.sha256(repr((state, arguments, stdin)).encode()).hexdigest()
        said: bytes | None = _answers.get(key)
        if said is None:
            said = self.git(*arguments, stdin=stdin)
            if said is not None and len(said) <= _LONGEST_ANSWER_KEPT:
                _answers.set(key, said)
        return said

    def run(self, *arguments: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        return _run([f"--git-dir={self.path}", *arguments], stdin=stdin)

    def fetch(self, remote: Remote, refspecs: Sequence[str] = _BRANCHES_AND_TAGS) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (self.path / "objects").exists():
                _run(["init", "--bare", "--template=", "--", str(self.path)])
            refs = refs_digest(remote) if refspecs == _BRANCHES_AND_TAGS else None
            if refs and self._state().startswith(refs):
                return
            self._stamp.unlink(missing_ok=True)
            fetch = ["fetch", "--quiet", "--prune", "--no-tags", "--update-shallow"]
            done = _run(
                [f"--git-dir={self.path}", *fetch, "--", remote.url, *refspecs],
                remote=remote,
                seconds=_FETCH_SECONDS,
            )
            if refs and not done.returncode and refs_digest(remote) == refs:
                self._stamp.write_bytes(refs + os.urandom(8))
        if done.returncode:
            raise UnreachableError(f"Cannot fetch {remote.url}: {_complaint(done)}")

    def resolve(self, remote: Remote, ref: str, *, fetched: bool = False) -> Commit:
        """What `ref` means now. Only a full commit id is answered without asking the remote."""
        is_id = bool(_FULL_ID.fullmatch(check_ref(ref)))
        if is_id and (known := self._commit(ref)):
            return known
        if not fetched:
            self.fetch(remote)
        if ref.startswith("refs/") and not ref.startswith(("refs/heads/", "refs/tags/")):
            self._fetch_if_there(remote, f"+{ref}:{ref}")
        if found := self._commit(f"refs/heads/{ref}") or self._commit(ref):
            return found
        if is_id and self._fetch_if_there(remote, ref) and (found := self._commit(ref)):
            return found
        names = self.git("for-each-ref", "--count=2000", "--format=%(refname:short)") or b""
        hint = did_you_mean(ref, names.decode(errors="replace").splitlines())
        raise GitError(
            f"Unknown ref '{ref}': {remote.url} has no such branch, tag or commit.{hint}"
        )

    def pack(self, wanted: Sequence[str], have: Sequence[str]) -> Iterator[bytes]:
        """Everything reachable from `wanted` that a holder of `have` lacks."""
        checked = self.git("cat-file", "--batch-check", stdin="\n".join(have).encode()) or b""
        shared = re.findall(r"^(\w+) commit ", checked.decode(), re.MULTILINE)
        command = ["git", f"--git-dir={self.path}", "pack-objects", "--revs", "--thin"]
        with tempfile.TemporaryFile() as revisions:
            revisions.write("\n".join([*wanted, *(f"^{each}" for each in shared), ""]).encode())
            revisions.seek(0)
            with subprocess.Popen(
                [*command, "--delta-base-offset", "--stdout", "--quiet"],
                stdin=revisions,
                stdout=subprocess.PIPE,
                env=_environment(None),
            ) as packer:
                assert packer.stdout is not None
                try:
                    while chunk := packer.stdout.read(2**18):
                        yield chunk
                finally:
                    packer.kill()

    def _state(self) -> bytes:
        """A local remote's refs at the last fetch, and a mark of that fetch. Else empty."""
        try:
            return self._stamp.read_bytes()
        except FileNotFoundError:
            return b""

    def _fetch_if_there(self, remote: Remote, refspec: str) -> bool:
        try:
            self.fetch(remote, [refspec])
        except GitError:
            return False
        return True

    def _commit(self, name: str) -> Commit | None:
        shown = self.recall(
            "log",
            "-1",
            "--encoding=UTF-8",
            "--no-show-signature",
            "--format=%H%x00%s%x00%an",
            "--end-of-options",
            f"{name}^{{commit}}",
            "--",
        )
        if not shown:
            return None
        commit, subject, author = shown.decode(errors="replace").rstrip("\n").split("\0")
        return Commit(commit, storable(subject, 300), storable(author, 100))


class CommitTree:
    """One commit's files, as the pipeline parser reads them."""

    def __init__(self, mirror: Mirror, commit: str) -> None:
        self._mirror, self._commit = mirror, commit

    def read(self, path: str) -> bytes | None:
        if "\n" in path:
            return None
        request = f"{self._commit}:{path}\n".encode(errors="surrogateescape")
        reply = self._mirror.recall("cat-file", "--batch", "--follow-symlinks", stdin=request)
        header, _, content = (reply or b"").partition(b"\n")
        return content[:-1] if re.fullmatch(rb"\w+ blob \d+", header) else None

    def paths(self) -> list[str]:
        listing = self._mirror.git("ls-tree", "-r", "-z", "--name-only", self._commit) or b""
        return listing.decode(errors="replace").split("\0")[:-1]


def _environment(remote: Remote | None) -> dict[str, str]:
    config = dict(_CONFIG)
    if remote and remote.credential:
        # In the environment, not on the command line, where every user could read it.
        basic = base64.b64encode(remote.credential.encode()).decode()
        config[f"http.{origin(remote.url)}/.extraHeader"] = f"Authorization: Basic {basic}"
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("GIT_", "TESTYARD_")) or name.startswith(_KEPT_GIT_VARIABLES)
    }
    if "GIT_SSH" not in env:
        env.setdefault("GIT_SSH_COMMAND", "ssh -o BatchMode=yes -o ConnectTimeout=20")
    for number, (key, value) in enumerate(config.items()):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return env | {
        "GIT_CONFIG_COUNT": str(len(config)),
        "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
        "GIT_TERMINAL_PROMPT": "0",
        "LC_ALL": "C",
    }


def _run(
    arguments: list[str], *, remote: Remote | None = None, stdin: bytes = b"", seconds: int = 120
) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(
            ["git", *arguments],
            input=stdin,
            capture_output=True,
            env=_environment(remote),
            cwd="/",
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        raise UnreachableError(f"git did not answer within {seconds} seconds.") from None


def _complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    said = done.stderr.decode(errors="replace")
    if "could not read Username" in said or "Authentication failed" in said:
        return "it needs a valid access token. Set one in the project's settings."
    lines = [line.removeprefix("fatal: ") for line in said.splitlines() if line.strip()]
    return storable(". ".join(line.rstrip(".") for line in lines[:2]), 500)
