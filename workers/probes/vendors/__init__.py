"""One file for each vendor. A file here that defines `VENDOR` needs no other registration."""

import pkgutil
from functools import cache
from importlib import import_module

from workers.probes.readings import Vendor


@cache
def known_vendors() -> dict[str, Vendor]:
    modules = [import_module(f"{__name__}.{file.name}") for file in pkgutil.iter_modules(__path__)]
    return {module.VENDOR.name: module.VENDOR for module in modules}
