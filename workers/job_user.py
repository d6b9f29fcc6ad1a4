"""The separate account that host jobs run as, so that they cannot read the agent's token."""

import os
import pwd
import subprocess
from dataclasses import dataclass
from pathlib import Path

from workers.errors import AgentError


@dataclass(frozen=True)
class JobUser:
    name: str
    uid: int
    gid: int
    groups: list[int]
    home: str

    @classmethod
    def find(cls, name: str) -> "JobUser":
        try:
            account = pwd.getpwnam(name)
        except KeyError:
            raise AgentError(f"the job user {name} does not exist on this machine") from None
        if os.geteuid() != 0:
            raise AgentError(f"only an agent that runs as root can run jobs as {name}")
        if account.pw_uid == 0:
            raise AgentError(f"the job user {name} is root, and could read the agent's token")
        groups = os.getgrouplist(name, account.pw_gid)
        return cls(name, account.pw_uid, account.pw_gid, groups, account.pw_dir)

    def can_enter(self, folder: Path) -> bool:
        return self._test("-x", folder)

    def can_read(self, file: Path) -> bool:
        return self._test("-r", file)

    def _test(self, flag: str, path: Path) -> bool:
        try:
            answer = subprocess.run(
                ["/bin/sh", "-c", f'test {flag} "$0"', path.absolute()],
                user=self.uid,
                group=self.gid,
                extra_groups=self.groups,
                cwd="/",
                env={},
            )
        except PermissionError as error:
            raise AgentError(
                f"cannot become {self.name}: the agent needs CAP_SETUID and CAP_SETGID"
            ) from error
        return answer.returncode == 0
