"""Sums and short forms for people."""

from collections.abc import Iterable

from orchestrator.domain.coverage.report import Report, Totals


def by_directory(report: Report) -> dict[str, Totals]:
    """Each folder with all that is below it, parents first. The root is the empty name."""
    sums = {"": Totals()}
    for path, file in sorted(report.files.items()):
        parts, totals = path.split("/"), file.totals
        for folder in dict.fromkeys("/".join(parts[:depth]) for depth in range(len(parts))):
            sums[folder] = sums.get(folder, Totals()) + totals
    return sums


def line_ranges(lines: Iterable[int]) -> list[tuple[int, int]]:
    """The first and last line of each unbroken run."""
    members = set(lines)
    firsts = sorted(line for line in members if line - 1 not in members)
    lasts = sorted(line for line in members if line + 1 not in members)
    return list(zip(firsts, lasts, strict=True))


def describe_lines(lines: Iterable[int]) -> str:
    """Such as `3-5, 9`."""
    ranges = line_ranges(lines)
    return ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in ranges)
