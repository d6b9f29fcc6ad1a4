"""A repository's own rules for the paths in its coverage reports."""

from pydantic import BaseModel


class PathRules(BaseModel):
    ignore: list[str] = []
    """Globs of repository paths that are not counted."""
    fixes: list[tuple[str, str]] = []
    """The start of a path in a report, and what to put in its place."""
