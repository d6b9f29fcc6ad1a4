"""The health check of the server's processes that have no port of their own."""

import os
from typing import Any

import redis
from django.conf import settings
from django.core.management import BaseCommand, CommandError
from django.db import Error

from orchestrator.models import Run


class Command(BaseCommand):
    help = "Exit with 0 if the database, Redis and the data folder can be used from here."
    requires_system_checks = []

    def handle(self, *args: str, **options: Any) -> None:
        try:
            Run.objects.exists()
        except Error as error:
            raise CommandError(f"PostgreSQL: {str(error).splitlines()[0]}") from error
        try:
            with redis.Redis.from_url(
                settings.REDIS_URL, socket_timeout=3, socket_connect_timeout=3
            ) as client:
                client.ping()
        except (redis.RedisError, ValueError) as error:
            raise CommandError(f"Redis: {error}") from error
        if not os.access(settings.DATA_DIR, os.W_OK):
            raise CommandError(f"cannot write to {settings.DATA_DIR}")
