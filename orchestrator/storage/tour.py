"""The pages that the home page points a newcomer to. Only the demo writes any."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from django.conf import settings

from orchestrator.storage.attempt_files import write_whole


@dataclass
class Stop:
    title: str
    text: str
    path: str
    """Empty until there is something to see."""


def read_tour() -> list[Stop]:
    try:
        return [Stop(**each) for each in json.loads(_file().read_bytes())]
    except FileNotFoundError:
        return []


def write_tour(stops: list[Stop]) -> None:
    write_whole(_file(), [json.dumps([asdict(stop) for stop in stops]).encode()])


def _file() -> Path:
    return Path(settings.DATA_DIR, "tour.json")
