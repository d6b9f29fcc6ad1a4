"""Coverage of a change: of the lines that it wrote, and of those that it only affected."""

from dataclasses import dataclass

from orchestrator.domain.coverage.diff import Diff, FileChange
from orchestrator.domain.coverage.report import LineState, Report, Totals


@dataclass(frozen=True)
class Patch:
    report: Report
    """Cut down to the added lines. Files that gained no coverable line are left out."""

    @property
    def totals(self) -> Totals:
        return self.report.totals

    @property
    def missing(self) -> dict[str, list[int]]:
        """The added lines that are missed or partial. Files with the most come first."""
        lines = {path: sorted(file.lines - file.hits) for path, file in self.report.files.items()}
        order = sorted(lines, key=lambda path: (-len(lines[path]), path))
        return {path: lines[path] for path in order if lines[path]}

    def as_json(self) -> dict[str, object]:
        return {**self.totals.as_json(), "missing": self.missing}


def patch_coverage(head: Report, diff: Diff) -> Patch:
    """`diff` leads from the merge base to the commit that `head` measured."""
    added = {
        path: head.files[path].within(change.added_lines)
        for path, change in sorted(diff.by_path.items())
        if path in head.files
    }
    return Patch(Report({path: file for path, file in added.items() if file.lines}))


def lost_lines(base: Report, head: Report, diff: Diff) -> dict[str, list[int]]:
    """Lines outside the diff that are covered less than before, by their numbers in `head`.

    `diff` must start at the commit that `base` measured.
    """
    changes = diff.by_path
    lost = {}
    for path, now in head.files.items():
        change = changes.get(path) or FileChange(path, path)
        before = base.files.get(change.old_path or "")
        if before is None:
            continue
        lines = []
        for line in sorted(now.lines - now.hits):
            old_line = change.old_line(line)
            was = before.state(old_line) if old_line else None
            if was in (LineState.HIT, LineState.PARTIAL) and was != now.state(line):
                lines.append(line)
        if lines:
            lost[path] = lines
    return lost
