"""`testyard up`: everything on this machine, in the foreground."""

import os
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from types import FrameType

import httpx
from rich.console import Console

from testyard.launcher.children import Child, stop
from testyard.launcher.database import ADMIN, prepare_database
from testyard.launcher.home import Home
from testyard.launcher.ports import LOOPBACK, require_free
from testyard.launcher.services import running_services, server_settings
from workers.protocol.messages import PORTS_PER_LEASE

_TESTYARD = [sys.executable, "-P", "-m", "testyard"]
_FIRST_JOB_PORT = 20_000
_CARDLESS_JOBS = 4
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

_console = Console(highlight=False, markup=False, soft_wrap=True)


@dataclass(frozen=True)
class LocalNode:
    pool: str
    simulated_cards: int | None


@dataclass(frozen=True)
class Site:
    home: Home
    url: str


def say(text: str, style: str = "dim") -> None:
    # A closed terminal must not keep the children from being stopped.
    with suppress(OSError):
        _console.print(text, style=style)


def run_stack(
    home: Home,
    port: int,
    nodes: Sequence[LocalNode],
    on_ready: Callable[[Site], None] | None = None,
) -> None:
    """Run until a signal."""
    for number in _STOP_SIGNALS:
        # Under nohup, a hang-up is meant to be ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    site = Site(home, f"http://{LOOPBACK}:{port}")
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        stack.enter_context(home.claim())
        require_free(port)
        services = stack.enter_context(running_services(home, say))
        agents = _agents(site, nodes)
        os.environ.update(server_settings(home))
        say("Preparing the database")
        login_path = prepare_database(home)

        server = _server(home, port)
        stack.callback(stop, server)
        # Agents stop first, while the server can still take their last reports.
        stack.callback(stop, agents)
        say("Starting the web server, the server's worker and the sweep")
        for child in server:
            child.start()
        server[0].wait_until(lambda: _is_healthy(site.url))
        _start_agents(home, agents)
        _announce(site, login_path)
        if on_ready:
            on_ready(site)
        while True:
            for child in (*services, *server, *agents):
                if news := child.revive():
                    say(news, "yellow")
            time.sleep(0.2)
    say("Stopped.")


def _interrupt(_number: int, _frame: FrameType | None) -> None:
    # A second Ctrl-C must not cut the clean-up short.
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _server(home: Home, port: int) -> list[Child]:
    parts = {"web": ["--bind", f"{LOOPBACK}:{port}"], "worker": [], "sweep": []}
    return [
        Child(part, [*_TESTYARD, "serve", part, *options], home.log(part), has_workers=True)
        for part, options in parts.items()
    ]


def _agents(site: Site, nodes: Sequence[LocalNode]) -> list[Child]:
    env = {k: v for k, v in os.environ.items() if not k.startswith(("TESTYARD_", "DJANGO_"))}
    env["no_proxy"] = ",".join(filter(None, [LOOPBACK, env.get("no_proxy")]))
    agents, seen, port_base = [], Counter[str](), _FIRST_JOB_PORT
    for node in nodes:
        seen[node.pool] += 1
        name = f"{node.pool}-{seen[node.pool]}"
        options = {
            "--server": site.url,
            "--pool": node.pool,
            "--name": name,
            "--home": site.home.path / "agents" / name,
            "--token-file": site.home.path / "enrol-token",
            "--port-base": port_base,
        }
        if node.simulated_cards is not None:
            options["--simulate-cards"] = node.simulated_cards
        # The local agents share one machine's ports, so each gets a range of its own.
        port_base += ((node.simulated_cards or 0) + _CARDLESS_JOBS) * PORTS_PER_LEASE
        argv = [*_TESTYARD, "agent", *(f"{flag}={value}" for flag, value in options.items())]
        agents.append(Child(name, argv, site.home.log(f"agent-{name}"), env))
    return agents


def _start_agents(home: Home, agents: list[Child]) -> None:
    say(f"Starting agents: {', '.join(agent.name for agent in agents)}")
    markers = [home.path / "agents" / agent.name / "ready" for agent in agents]
    for agent, marker in zip(agents, markers, strict=True):
        marker.unlink(missing_ok=True)
        agent.start()
    for agent, marker in zip(agents, markers, strict=True):
        agent.wait_until(marker.exists)


def _is_healthy(url: str) -> bool:
    try:
        return httpx.get(f"{url}/healthz", trust_env=False, verify=False).is_success
    except httpx.TransportError:
        return False


def _announce(site: Site, login_path: str) -> None:
    home = site.home.path
    say(f"\nTestyard is running at {site.url}\n", "bold green")
    say(f"  Log in     {site.url}{login_path}", "none")
    say(f"             (works once), or as {ADMIN} with the password in {home}/admin-password")
    say(f"  Client     export TESTYARD_URL={site.url}", "none")
    say(f"             export TESTYARD_TOKEN=$(cat {home}/admin-token)", "none")
    say(f"  API docs   {site.url}/api/v1/docs", "none")
    say("\nCtrl-C stops everything.")
