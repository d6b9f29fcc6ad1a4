import logging
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import InterfaceError, OperationalError

logger = logging.getLogger(__name__)


@contextmanager
def logged_if_it_fails(work: str) -> Iterator[None]:
    """For work that would fail the same way again, and must not keep a run from finishing."""
    try:
        yield
    except (OperationalError, InterfaceError):
        raise  # The database is away. The sweep will try again.
    except Exception:
        logger.exception("%s failed", work)
