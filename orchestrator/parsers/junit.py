"""Reads JUnit XML from any producer, as a stream: no tree is built and no entity is expanded."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from lxml import etree

from orchestrator.domain.results import TestResult
from orchestrator.parsers.junit_case import CHILDREN, FAILURES, Case, Child, interpret
from orchestrator.parsers.junit_suite import PYTEST_SUITE, CaseId, Tests, merge_into
from orchestrator.parsers.junit_text import restore, xml_pieces
from orchestrator.parsers.result_text import (
    MAX_DETAIL,
    MAX_NAME,
    DetailBudget,
    ReportError,
    both_ends,
    clean_name,
    clean_text,
)

ROOTS = ("testsuites", "testsuite")
MAX_DEPTH = 200
MAX_CHILDREN = 1_000


@dataclass
class JUnitReport:
    results: dict[CaseId, TestResult] = field(default_factory=dict)
    """Their names are empty: only all of an attempt's files together show which are unique."""
    nameless_cases: int = 0
    """pytest leaves one for the test that it was interrupted in."""
    shared_names: int = 0
    """Names that different tests have, and which count once."""
    suite_failures: list[str] = field(default_factory=list)
    """Messages of failures that belong to no test."""


def read_junit(path: Path, budget: DetailBudget | None = None) -> JUnitReport:
    """Raises `ReportError` if the file is not a whole JUnit report."""
    reader = _Reader(budget or DetailBudget())
    target: Any = reader
    parser = etree.XMLParser(target=target, huge_tree=True, load_dtd=False, no_network=True)
    at_end = False
    try:
        for piece in xml_pieces(path):
            parser.feed(piece)
        at_end = True
        parser.close()
    except etree.XMLSyntaxError as error:
        if at_end and reader.depth:
            raise ReportError("it is cut off: the XML ends early") from None
        cause = re.sub(r" \(<string>.*\)$", "", " ".join(str(error).split()))
        raise ReportError(f"it is not well-formed XML: {clean_text(restore(cause), 200)}") from None
    except OSError as error:
        raise ReportError((error.strerror or "it cannot be opened").lower()) from None
    finally:
        report = reader.hand_over()
    return report


class _Reader:
    """An lxml parser target."""

    def __init__(self, budget: DetailBudget) -> None:
        self.report = JUnitReport()
        self.tests = Tests()
        self.depth = 0
        self._budget = budget
        self._suites: tuple[str, ...] = ()
        self._suite_depths: list[int] = []
        self._pytest_call: tuple[int, str, Tests] | None = None
        """The open pytest suite's depth, declared count and tests."""
        self._cases: list[tuple[int, Case]] = []
        self._child: tuple[int, Child] | None = None
        # The cases of a class then share one string.
        self._classname = lru_cache(maxsize=1)(_name)

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if "}" in tag:
            tag = tag.rpartition("}")[2]
        self.depth += 1
        if self.depth == 1 and tag not in ROOTS:
            root = clean_text(tag, 60)
            raise ReportError(f"it is not JUnit: its root is <{root}>, not <testsuites>")
        if self.depth > MAX_DEPTH:
            raise ReportError(f"its elements are nested more than {MAX_DEPTH} deep")
        if self._child is not None:
            return
        if tag == "testcase":
            self._cases.append((self.depth, Case(attributes)))
        elif tag == "testsuite":
            self._open_suite(attributes)
        elif tag in (CHILDREN if self._cases else FAILURES):
            self._child = (self.depth, Child(tag, restore(attributes.get("message", ""))))

    def data(self, text: str) -> None:
        if self._child is not None:
            child = self._child[1]
            child.text += text
            if len(child.text) > 4 * MAX_DETAIL:
                child.text = both_ends(child.text, 2 * MAX_DETAIL)

    def end(self, tag: str) -> None:
        if self._child is not None and self._child[0] == self.depth:
            self._close_child(self._child[1])
        elif self._cases and self._cases[-1][0] == self.depth:
            self._close_case(self._cases.pop()[1])
        elif self._suite_depths and self._suite_depths[-1] == self.depth:
            self._close_suite()
        self.depth -= 1

    def close(self) -> None:
        """lxml calls this at the end of the document."""

    def hand_over(self) -> JUnitReport:
        """lxml keeps its target in a cycle, which a worker may not collect for many reports."""
        report, outside_pytest = self.report, self.tests.results
        self.report, self.tests, self._pytest_call = JUnitReport(), Tests(), None
        if outside_pytest:
            merge_into(outside_pytest, report.results)
            report.results = outside_pytest
        return report

    def _open_suite(self, attributes: Mapping[str, str]) -> None:
        name = _name(attributes.get("name"))
        self._suites += (name,)
        self._suite_depths.append(self.depth)
        if name == PYTEST_SUITE and self._pytest_call is None:
            self._pytest_call = (self.depth, attributes.get("tests", ""), Tests())

    def _close_suite(self) -> None:
        self._suites = self._suites[:-1]
        self._suite_depths.pop()
        if self._pytest_call is not None and self._pytest_call[0] == self.depth:
            _, declared, tests = self._pytest_call
            self.report.shared_names += tests.finish_pytest_call(declared)
            merge_into(self.report.results, tests.results)
            self._pytest_call = None

    def _close_child(self, child: Child) -> None:
        self._child = None
        child.text = restore(child.text)
        if not self._cases:
            self.report.suite_failures.append(clean_text(child.message or child.text, 300))
            return
        children = self._cases[-1][1].children
        if len(children) < MAX_CHILDREN:
            children.append(child)
        elif child.tag in FAILURES:
            children[-1] = child

    def _close_case(self, case: Case) -> None:
        result = interpret(case, self._budget)
        get = case.attributes.get
        classname = self._classname(get("classname") or get("class"))
        name = _name(get("name") or get("id"))
        if not name and not classname and not result.outcome.is_failure:
            self.report.nameless_cases += 1
            return
        tests = self._pytest_call[2] if self._pytest_call else self.tests
        tests.add(CaseId(self._suites, classname, name or "(no name)"), result)


def _name(value: str | None) -> str:
    if not value:
        return ""
    # What XML forbids arrives as stand-ins, which are not ASCII.
    return value if value.isascii() and len(value) <= MAX_NAME else clean_name(restore(value))
