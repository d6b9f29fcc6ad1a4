"""Adds the plugin to pytest's built-in ones when, and only when, pytest is imported.

`PYTEST_PLUGINS` and `-p` make pytest fail where the plugin cannot be imported. An entry point is
lost with autoload disabled, and would show up in `pip freeze`. This way has neither fault.
Every Python process of a job imports this file, so it imports next to nothing.
"""

import sys

OLDEST_PYTEST = 7


class PytestWatcher:
    """Sits among the import finders to see pytest arrive. It never finds a module itself."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if not name.startswith("_pytest."):
            return
        config = sys.modules.get("_pytest.config")
        if hasattr(config, "default_plugins") and not hasattr(config, "testyard_saw"):
            vars(config)["testyard_saw"] = True
            try:
                _add_plugin(config)
            except Exception as error:
                sys.stderr.write(f"testyard: this pytest call is not recorded: {error!r}\n")

    def invalidate_caches(self) -> None:
        """There is nothing cached."""


def _add_plugin(config: object) -> None:
    version = sys.modules["_pytest"].__version__
    if version[0].isdigit() and int(version.partition(".")[0]) < OLDEST_PYTEST:
        return
    from . import plugin

    settings = vars(config)
    settings["default_plugins"] = (*settings["default_plugins"], plugin.__name__)


def install() -> None:
    if not any(isinstance(finder, PytestWatcher) for finder in sys.meta_path):
        sys.meta_path.insert(0, PytestWatcher())
