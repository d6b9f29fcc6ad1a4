"""Says what a file in a folder of hardware configs is, when it gives no jobs."""

from orchestrator.parsers.pipeline.document import Document, Null
from orchestrator.parsers.pipeline.errors import nearest, quoted, shortened
from orchestrator.parsers.pipeline.hardware_model import HardwareConfig, Platform
from orchestrator.parsers.pipeline.validation import validate

_MATRICES = ("unit_test_matrix", "integration_test_matrix")
_REGISTRIES = ("platforms", "backends")
_SHARED_WITH_OTHER_FILES = {"name", "coverage", "enabled"}


def has_hardware_keys(keys: set[str]) -> bool:
    return bool(keys.intersection(HardwareConfig.known_keys()) - _SHARED_WITH_OTHER_FILES)


def why_no_jobs(document: Document) -> str | None:
    if isinstance(document.data, Null) or document.data == {}:
        return "is empty or only comments, like a template, so it gives no jobs."
    platform = validate(Platform, document)
    name = f"the platform {quoted(platform.identity)}" if platform.identity else "a platform"
    if not platform.enabled:
        return f"{name} is turned off by 'enabled: false', so it gives no jobs."

    data = {key: value for key, value in document.data.items() if not isinstance(value, Null)}
    if any(data.get(matrix) for matrix in _MATRICES):
        return None
    for key in _REGISTRIES:
        if isinstance(data.get(key), dict | list):
            names = ", ".join(item for item in data[key] if isinstance(item, str))
            listed = f" ({shortened(names)})" if names else ""
            return (
                f"is a registry of {key}{listed}, not a hardware config, so it gives no jobs. "
                "Import each one's own file."
            )
    if not has_hardware_keys(set(data)):
        return "is not a hardware config: it has none of the usual keys, so it gives no jobs."

    _warn_of_unknown_keys(document, list(data))
    explanation = (
        f"defines {name} but no jobs: it has no 'unit_test_matrix' or 'integration_test_matrix'."
    )
    if "test_matrix" in data:
        explanation += " Its 'test_matrix' only adjusts jobs that a workflow defines elsewhere."
    return explanation


def _warn_of_unknown_keys(document: Document, keys: list[str]) -> None:
    known = HardwareConfig.known_keys()
    for key in keys:
        if key not in known:
            match = nearest(key, (each for each in known if each not in keys))
            hint = f" Did you mean {quoted(match)}?" if match else ""
            document.warn((key,), f"unknown key, ignored.{hint}")
