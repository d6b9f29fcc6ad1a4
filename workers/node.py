"""This machine as the attempts see it: its settings, cards, engine and folders."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from workers.errors import AgentError
from workers.executors.engine import Engine, find_engine
from workers.home import Home
from workers.job_user import JobUser
from workers.probes.monitor import CardMonitor
from workers.probes.probe import SimulatedProbe, find_probe
from workers.settings import NodeSettings


@dataclass(frozen=True)
class Node:
    name: str
    pool: str
    settings: NodeSettings
    home: Home
    work_dir: Path
    cards: CardMonitor
    engine: Engine | None
    job_user: JobUser | None

    @property
    def images_on_host(self) -> bool:
        """Whether a job that names an image runs without it, unless an override says otherwise."""
        engine = self.settings.engine
        return engine == "host" or (engine == "auto" and self.cards.simulated)

    @property
    def runs_images(self) -> bool:
        overrides = [self.settings.container, *self.settings.images.values()]
        return bool(self.engine or self.images_on_host or any(o.on_host for o in overrides))

    def disk_problem(self) -> str:
        wanted = self.settings.min_free_disk_mib
        for folder in (self.home.spool, self.work_dir):
            try:
                free = shutil.disk_usage(folder).free // 2**20
            except OSError as error:
                return f"{folder} is unusable: {error.strerror}"
            if free < wanted:
                return f"{folder} has {free} MiB free, and min_free_disk_mib is {wanted}"
        return ""


def prepare_node(
    name: str, pool: str, home: Home, settings: NodeSettings, simulate_cards: int | None = None
) -> Node:
    """Look at the machine, and fail now on whatever would fail every job."""
    for program in ("bash", "git"):
        if not shutil.which(program):
            raise AgentError(f"a node needs {program}, and it is not on PATH")
    job_user = JobUser.find(settings.job_user) if settings.job_user else None
    # Several agents may be given one work_dir, and each empties its own part when it starts.
    work_dir = settings.work_dir.resolve() / home.mark if settings.work_dir else home.work.resolve()
    try:
        work_dir.mkdir(parents=True, exist_ok=True)
        work_dir.chmod(0o711)
    except OSError as error:
        raise AgentError(f"cannot use {work_dir} for workspaces: {error.strerror}") from error
    if not os.access(settings.tmp_dir, os.W_OK):
        raise AgentError(f"cannot write to tmp_dir, {settings.tmp_dir}")
    if job_user:
        for setting, folder in (("work_dir", work_dir), ("tmp_dir", settings.tmp_dir)):
            if not job_user.can_enter(folder):
                raise AgentError(
                    f"the job user {job_user.name} cannot enter {folder}; "
                    f"set {setting} in node.toml to a folder that it can reach"
                )

    simulated = simulate_cards is not None
    probe = (
        find_probe(settings)
        if simulate_cards is None
        else SimulatedProbe(pool, simulate_cards, home.simulated_faults)
    )
    if simulated:
        home.simulated_faults.mkdir(exist_ok=True)
    engine = None if simulated and settings.engine == "auto" else find_engine(settings)
    cards = CardMonitor(probe, settings, home.mark)
    return Node(name, pool, settings, home, work_dir, cards, engine, job_user)
