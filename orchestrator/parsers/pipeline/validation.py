"""Checks a document against a model, and words what is wrong."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from orchestrator.parsers.pipeline.document import Document, KeyPath, Null
from orchestrator.parsers.pipeline.errors import PipelineError, did_you_mean, quoted
from orchestrator.parsers.pipeline.values import describe

_EXPECTED = {
    "string_type": "text",
    "list_type": "a list",
    "dict_type": "a mapping of keys to values",
    "model_type": "a mapping of keys to values",
}


class UnknownKeyError(ValueError):
    def __init__(self, key: str, hint: str) -> None:
        super().__init__(f"unknown key {quoted(key)}.{hint}")
        self.key = key


class Section(BaseModel):
    """A mapping in a file. A key without a value counts as absent."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, defer_build=True)

    shorthand: ClassVar[str | None] = None
    """The key that plain text in place of the mapping stands for."""
    mistaken_keys: ClassVar[Mapping[str, str]] = {}
    """What other tools call a key, where spelling alone would not find ours."""

    @classmethod
    def known_keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @model_validator(mode="before")
    @classmethod
    def _prepare(cls, data: Any) -> Any:
        if isinstance(data, Null):
            return {}
        if isinstance(data, str) and cls.shorthand:
            return {cls.shorthand: data}
        if not isinstance(data, dict):
            return data
        if cls.model_config["extra"] == "forbid":
            cls._refuse_unknown(data)
        return {key: value for key, value in data.items() if not isinstance(value, Null)}

    @classmethod
    def _refuse_unknown(cls, keys: Iterable[str]) -> None:
        known = cls.known_keys()
        for key in keys:
            if key not in known:
                hint = did_you_mean(cls.mistaken_keys.get(key, key), known)
                raise UnknownKeyError(key, hint or f" The keys here are {', '.join(known)}.")


S = TypeVar("S", bound=Section)


def validate(model: type[S], document: Document) -> S:
    try:
        section = model.model_validate(document.data)
    except ValidationError as error:
        problems = error.errors(include_url=False)
        first = min(problems, key=lambda problem: document.lines.get(problem["loc"], 2**31))
        raise _explain(document, first) from None
    for path, known in _unknown_keys(section, ()):
        document.warn(path, f"unknown key, ignored.{did_you_mean(str(path[-1]), known)}")
    return section


def _explain(document: Document, problem: ErrorDetails) -> PipelineError:
    path = tuple(step for step in problem["loc"] if step != "[key]")
    cause = problem.get("ctx", {}).get("error")
    if isinstance(cause, UnknownKeyError):
        return document.error((*path, cause.key), str(cause))
    if problem["type"] == "missing":
        return document.error(path[:-1], f"the key '{path[-1]}' is missing.")
    if expected := _EXPECTED.get(problem["type"]):
        message = f"expected {expected}, not {describe(problem['input'])}"
        if expected == "text" and isinstance(problem["input"], dict):
            message += ". Quote text that starts with '{' or contains ': '"
    else:
        message = str(cause or problem["msg"])
    return document.error(path, message if message.endswith((".", "?")) else f"{message}.")


def _unknown_keys(value: object, path: KeyPath) -> Iterator[tuple[KeyPath, list[str]]]:
    if isinstance(value, Section):
        for key in value.model_extra or ():
            yield (*path, key), value.known_keys()
        for name, field in type(value).model_fields.items():
            yield from _unknown_keys(getattr(value, name), (*path, field.alias or name))
    elif isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _unknown_keys(item, (*path, step))
