import random
import socket

from testyard.launcher.home import Home, LaunchError

LOOPBACK = "127.0.0.1"
# Below the jobs' ports, and below the range from which the kernel numbers outgoing connections,
# one of which could otherwise take a service's port while the service restarts.
_SERVICE_PORTS = range(10_000, 20_000)


def require_free(port: int) -> None:
    if error := _bind_error(port):
        raise LaunchError(
            f"cannot listen on port {port}: {error.strerror}. Choose another with --port."
        )


def free_port() -> int:
    for port in random.sample(_SERVICE_PORTS, 200):
        if not _bind_error(port):
            return port
    raise LaunchError(f"found no free port on {LOOPBACK}.")


def service_port(home: Home, service: str) -> int:
    """Last time's port if it is free, so that running agents find the service again."""
    last = home.read(f"{service}-port")
    port = int(last) if last.isdigit() and not _bind_error(int(last)) else free_port()
    home.write(f"{service}-port", str(port))
    return port


def _bind_error(port: int) -> OSError | None:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOOPBACK, port))
        except OSError as error:
            return error
    return None
