"""Keeps the head and the tail of a log that outgrows its cap.

The head is stored as any log is. What follows goes round and round in `log.tail`, which starts
with three numbers: the head's size, the ring's size, and how much has been received in all.
"""

import fcntl
import os
import struct
from pathlib import Path

from django.conf import settings

from orchestrator.storage import log_files

RING_FILE = "log.tail"
_HEADER = struct.Struct("<3Q")
_LARGEST_TAIL = 32 * 2**20


def append(folder: Path, offset: int, data: bytes) -> int:
    """As `log_files.append`, but it returns how much was received, kept or not."""
    ring = min(settings.MAX_LOG_BYTES // 4, _LARGEST_TAIL)
    head = settings.MAX_LOG_BYTES - ring
    if not _header(folder):
        # A log that is past the head already began under a higher cap.
        held = log_files.append(folder, offset, data[: max(head - offset, 0)])
        if held < head or not offset <= held < offset + len(data):
            return held
        head = held
    with os.fdopen(os.open(folder / RING_FILE, os.O_RDWR | os.O_CREAT, 0o644), "r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        head, ring, total = _header(folder) or (head, ring, head)
        end = offset + len(data)
        if not offset <= total < end:
            return total
        position = max(total, end - ring)
        while position < end:
            inside = (position - head) % ring
            file.seek(_HEADER.size + inside)
            position += file.write(data[position - offset :][: ring - inside])
        # The count comes last, so that a full disk never makes it claim too much.
        file.seek(0)
        file.write(_HEADER.pack(head, ring, end))
        return end


def join_tail(folder: Path) -> int:
    """Put the tail after the head, once nothing more will come. Returns how much was received."""
    if not (header := _header(folder)):
        with log_files.Log(folder) as log:
            return log.size
    head, ring, total = header
    tail = (folder / RING_FILE).read_bytes()[_HEADER.size :][: total - head]
    if (dropped := total - head - ring) > 0:
        oldest = (total - head) % ring
        tail = tail[oldest:] + tail[:oldest]
        partial_line = tail.find(b"\n", 0, 2**16) + 1
        gap = (
            f"\n[testyard] {dropped + partial_line:,} bytes are left out here:"
            " the log is larger than the server's TESTYARD_MAX_LOG_MIB.\n"
        )
        tail = gap.encode() + tail[partial_line:]
    log_files.append(folder, head, tail)
    return total


def seal(folder: Path) -> None:
    join_tail(folder)
    (folder / RING_FILE).unlink(missing_ok=True)
    log_files.seal(folder)


def _header(folder: Path) -> tuple[int, int, int] | None:
    try:
        with (folder / RING_FILE).open("rb") as file:
            head, ring, total = _HEADER.unpack(file.read(_HEADER.size))
    except (FileNotFoundError, struct.error):
        return None
    return (head, ring, total) if ring else None
