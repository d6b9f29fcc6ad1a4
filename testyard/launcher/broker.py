"""A private Redis server for one home."""

import redis

from testyard.launcher import binaries
from testyard.launcher.children import Child
from testyard.launcher.home import Home
from testyard.launcher.ports import LOOPBACK, service_port


def redis_url(home: Home) -> str:
    return f"redis://:{home.secret('redis-password')}@{LOOPBACK}:{home.read('redis-port')}/0"


def prepare(home: Home, progress: binaries.Progress) -> Child:
    # Nothing is saved: PostgreSQL is the record, and the sweep resends what a restart drops.
    lines = [
        f"bind {LOOPBACK}",
        f"port {service_port(home, 'redis')}",
        f"requirepass {home.secret('redis-password')}",
        'save ""',
        "dir /",
    ]
    config = home.write("redis.conf", "\n".join(lines))
    return Child("redis", [str(binaries.redis_program(progress)), str(config)], home.log("redis"))


def connection_error(url: str) -> str | None:
    try:
        with redis.Redis.from_url(url, socket_timeout=5, socket_connect_timeout=5) as client:
            client.ping()
    except (redis.RedisError, ValueError) as error:
        return str(error)
    return None
