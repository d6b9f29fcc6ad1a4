"""JSON bodies whose text PostgreSQL can store."""

import json
from collections.abc import Callable
from typing import Any

from django.http import HttpRequest
from ninja.parser import Parser

from orchestrator.domain.text import storable
from orchestrator.errors import InvalidError


class StrictParser(Parser):
    """People's text is refused rather than changed."""

    def parse_body(self, request: HttpRequest) -> Any:
        return _map_text(json.loads(request.body), _require_storable)


class RepairingParser(Parser):
    """An agent's text is repaired, since it would only send the same report again."""

    def parse_body(self, request: HttpRequest) -> Any:
        return _map_text(json.loads(request.body), storable)


def _require_storable(text: str) -> str:
    if storable(text, len(text)) != text:
        raise InvalidError(f"{text[:60]!r} holds a NUL or half of a surrogate pair.")
    return text


def _map_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {change(key): _map_text(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [_map_text(each, change) for each in value]
    return change(value) if isinstance(value, str) else value
