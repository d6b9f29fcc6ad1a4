"""Turns away a client that floods the server, before it costs a query."""

import hashlib
import math
import time
from collections.abc import Callable

from django.conf import settings
from django.core.cache.backends.locmem import LocMemCache
from django.http import HttpRequest, HttpResponseBase

from dashboard.errors import error_response
from orchestrator.errors import TooManyError
from workers.protocol.messages import API_PREFIX

# A node that is turned away would lose its leases.
_EXEMPT = (API_PREFIX, "/healthz")
_counts = LocMemCache("requests", {"OPTIONS": {"MAX_ENTRIES": 10_000}})


def client_address(request: HttpRequest) -> str:
    """Behind the proxy, the address that it added last. Earlier ones are the client's own claim."""
    forwarded = request.headers.get("X-Forwarded-For", "") if settings.BEHIND_PROXY else ""
    address: str = forwarded.rpartition(",")[2].strip() or request.META.get("REMOTE_ADDR", "")
    return address[:64]


class RateLimit:
    """Each web process counts for itself: a shared count would cost every request a round trip."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self._get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        limit = settings.REQUESTS_PER_MINUTE
        if not limit or request.path.startswith(_EXEMPT):
            return self._get_response(request)
        minute, into_it = divmod(time.time(), 60)
        session = request.COOKIES.get(settings.SESSION_COOKIE_NAME)
        client = request.headers.get("Authorization") or session or client_address(request)
        key = hashlib.sha256(f"{minute}:{client}".encode(errors="replace")).hexdigest()
        try:
            count = _counts.incr(key)
        except ValueError:
            _counts.set(key, count := 1, timeout=60)
        if count <= limit:
            return self._get_response(request)
        wait = math.ceil(60 - into_it)
        message = f"More than {limit:,} requests in a minute. Try again in {wait} s."
        response = error_response(429, TooManyError.code, message)
        response["Retry-After"] = str(wait)
        return response
