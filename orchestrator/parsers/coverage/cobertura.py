"""Reads Cobertura XML, one class at a time. No DTD is loaded and no entity is expanded."""

import re
from functools import lru_cache
from itertools import compress
from pathlib import Path
from typing import Any

from lxml import etree

from orchestrator.parsers.coverage.raw import BY_DESTINATION, RawReport
from orchestrator.parsers.junit_text import restore, xml_pieces
from orchestrator.parsers.result_text import ReportError, clean_name, clean_text

MAX_BRANCHES = 1_000

_CONDITIONS = re.compile(r"\(\s*(\d{1,9})\s*/\s*(\d{1,9})\s*\)")
_DEFAULT_NAMESPACE = re.compile(r"""(<coverage\b[^<>]*?)\sxmlns\s*=\s*(["'])[^"']*\2""")


def read_cobertura(path: Path) -> RawReport:
    reader = _Reader()
    parser: Any = etree.XMLPullParser(
        tag=("class", "source"),
        huge_tree=True,
        load_dtd=False,
        no_network=True,
        resolve_entities=False,
        remove_blank_text=True,
    )
    at_end = False
    try:
        for index, piece in enumerate(xml_pieces(path)):
            parser.feed(piece if index else _DEFAULT_NAMESPACE.sub(r"\1", piece, count=1))
            reader.take(parser)
        at_end = True
        root = parser.close()
        reader.take(parser)
    except etree.XMLSyntaxError as error:
        if at_end:
            raise ReportError("it is cut off: the XML ends early") from None
        cause = re.sub(r" \(<string>.*\)$", "", " ".join(str(error).split()))
        raise ReportError(f"it is not well-formed XML: {clean_text(restore(cause), 200)}") from None
    _check_root(root)
    return reader.report


def _check_root(root: Any) -> None:
    if root.tag != "coverage":
        name = clean_text(root.tag, 60)
        raise ReportError(f"it is not Cobertura: its root is <{name}>, not <coverage>")
    if root.find("project") is not None:
        raise ReportError("it is Clover XML, not Cobertura")


class _Reader:
    def __init__(self) -> None:
        self.report = RawReport()
        # XPath gathers attributes in C. `<methods>` repeats the class's lines, and is passed over.
        self._numbers: Any = etree.XPath("lines/line/@number", smart_strings=False)
        self._hits: Any = etree.XPath("lines/line/@hits", smart_strings=False)
        self._branching: Any = etree.XPath("lines/line/@condition-coverage/..")

    def take(self, parser: Any) -> None:
        for _, element in parser.read_events():
            _check_root_once(element, self.report)
            if element.tag == "class":
                self._add_class(element)
            # Cobertura's Maven plugin leaks its own option into the list.
            elif (root := restore(element.text or "").strip()) not in ("", "--source"):
                self.report.roots.append(clean_name(root))
            element.clear()

    def _add_class(self, element: Any) -> None:
        name = restore(element.get("filename", "")).strip()
        if not name:
            raise ReportError(f"the <class> on line {element.sourceline} has no filename")
        numbers, hits = self._numbers(element), self._hits(element)
        try:
            lines = list(map(int, numbers))
            ran = {count: float(count) > 0 for count in set(hits)}
            if len(lines) != len(hits) or min(lines, default=0) < 0:
                raise ValueError
            branches = {
                int(line.get("number", "")): untaken
                for line in self._branching(element)
                if (
                    untaken := _untaken(
                        line.get("condition-coverage"), line.get("missing-branches")
                    )
                )
            }
        except ValueError:
            raise ReportError(
                f"a <line> of {clean_text(name, 200)} lacks a valid 'number' or 'hits'"
            ) from None
        self.report.add(name, lines, compress(lines, map(ran.get, hits)), branches)


def _check_root_once(element: Any, report: RawReport) -> None:
    """Other formats have classes too, and deserve a better message than a missing filename."""
    if not report.files:
        _check_root(element.getroottree().getroot())


@lru_cache(maxsize=4096)
def _untaken(conditions: str, destinations: str | None) -> tuple[str, frozenset[str]] | None:
    found = _CONDITIONS.search(conditions)
    if not found or not int(found[2]):
        return None
    left = min(int(found[2]) - int(found[1]), MAX_BRANCHES)
    if left > 0 and destinations and "?" not in destinations:
        return BY_DESTINATION, frozenset(destinations.replace(" ", "").split(","))
    # With only a count, two halves may be the same half. Numbered so, the better report stands.
    return "count", frozenset(map(str, range(left)))
