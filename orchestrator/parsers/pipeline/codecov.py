"""Gates and path rules from a `codecov.yml`. Codecov owns the file, so other keys pass silently."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, model_validator

from orchestrator.domain.coverage import Gate, PathRules
from orchestrator.parsers.pipeline.coverage_model import Percentage, Target, Texts
from orchestrator.parsers.pipeline.document import Document, KeyPath
from orchestrator.parsers.pipeline.errors import PipelineError, quoted
from orchestrator.parsers.pipeline.tree import Tree
from orchestrator.parsers.pipeline.validation import Section, validate
from orchestrator.parsers.pipeline.values import Switch
from orchestrator.parsers.pipeline.yaml_reader import read_yaml

CODECOV_FILES = [
    f"{folder}{dot}codecov.{extension}"
    for folder in ("", ".github/", "dev/")
    for extension in ("yml", "yaml")
    for dot in ("", ".")
]


class _Foreign(Section):
    model_config = ConfigDict(extra="ignore")


class _Status(_Foreign):
    shorthand = "enabled"

    enabled: Switch = True
    target: Target = "auto"
    threshold: Percentage = 0
    informational: Switch = False
    paths: Texts = []
    flags: Texts = []


def _named_statuses(value: object) -> object:
    """`project: off`, and settings with no name above them, both mean the default status."""
    if isinstance(value, dict) and not value.keys() & {"target", "threshold", "informational"}:
        return value
    return {"default": value}


_Statuses = Annotated[dict[str, _Status], BeforeValidator(_named_statuses)]


class _StatusSection(_Foreign):
    project: _Statuses = {}
    patch: _Statuses = {}

    @model_validator(mode="before")
    @classmethod
    def _switch_for_both(cls, data: Any) -> Any:
        return {"project": data, "patch": data} if isinstance(data, str) and data else data


class _Flag(_Foreign):
    paths: Texts = []


class _Paths(_Foreign):
    ignore: Texts = []
    fixes: Texts = []


class _Coverage(_Paths):
    status: _StatusSection = _StatusSection.model_construct()


class _File(_Paths):
    coverage: _Coverage = _Coverage.model_construct()
    flags: dict[str, _Flag] = {}


@dataclass(frozen=True)
class Codecov:
    gates: list[Gate] = field(default_factory=list)
    rules: PathRules = field(default_factory=PathRules)
    warnings: list[str] = field(default_factory=list)


def find_codecov(tree: Tree, pools: Collection[str]) -> Codecov:
    """A file that cannot be read gives a warning and no settings."""
    for name in CODECOV_FILES:
        try:
            if (content := tree.read(name)) is not None:
                return read_codecov(name, content, pools)
        except PipelineError as error:
            return Codecov(warnings=[f"{error} This file's gates and paths are not used."])
    return Codecov()


def read_codecov(name: str, content: bytes, pools: Collection[str] = ()) -> Codecov:
    """A flag that is named like one of `pools` stands for that pool."""
    document = read_yaml(name, content)
    file = validate(_File, document)
    fixes = []
    for fix in file.fixes + file.coverage.fixes:
        before, separator, after = fix.partition("::")
        if separator:
            fixes.append((before, after))
        else:
            document.warn(("fixes",), f"{quoted(fix)} has no '::', and is not used.")
    ignore = [_glob(pattern) for pattern in file.ignore + file.coverage.ignore]
    gates = list(_gates(document, file, pools))
    return Codecov(gates, PathRules(ignore=ignore, fixes=fixes), document.warnings)


def _gates(document: Document, file: _File, pools: Collection[str]) -> Iterator[Gate]:
    kinds: dict[Literal["patch", "project"], dict[str, _Status]] = {
        "project": file.coverage.status.project,
        "patch": file.coverage.status.patch,
    }
    for kind, statuses in kinds.items():
        for name, status in statuses.items():
            if not status.enabled:
                continue
            others = [flag for flag in status.flags if flag not in pools]
            by_flags = [path for flag in others for path in file.flags.get(flag, _Flag()).paths]
            if others and not by_flags:
                where: KeyPath = ("coverage", "status", kind, name, "flags")
                document.warn(where, f"{quoted(others[0])} is no pool, so this gate is not used.")
                continue
            yield Gate(
                kind=kind,
                name="" if name == "default" else name,
                target=status.target,
                threshold=status.threshold,
                paths=[_glob(pattern) for pattern in status.paths or by_flags],
                pools=[flag for flag in status.flags if flag in pools],
                informational=status.informational,
            )


def _glob(pattern: str) -> str:
    """Codecov also takes simple regular expressions, and `tests/*` as all below `tests`."""
    negation = "!" if pattern.startswith("!") else ""
    body = pattern.removeprefix("!").removeprefix("^").removeprefix("./").lstrip("/")
    if pattern.endswith("$") or re.search(r"(?:^|/)\.\*|\.\*[^*]", body) or "^" in pattern:
        body = body.removesuffix("$").replace(".*", "**")
    return negation + re.sub(r"/\*$", "/**", body).replace("+", r"\+")
