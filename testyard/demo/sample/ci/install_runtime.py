"""Installs this pool's newest Paddle nightly from the lab's index, unless a pin holds it back."""

import os
import shutil
from pathlib import Path

BUILDS = {"a100": "gpu", "p800": "xpu", "iluvatar": "iluvatar"}

package = f"paddlepaddle-{BUILDS[os.environ['TESTYARD_POOL']]}"
index = Path(os.environ["DEMO_LAB"], "index", package)
pins = dict(pin.split("==") for pin in os.environ.get("TESTYARD_PINS", "").split())
version = pins.get(package) or max(each.name for each in index.iterdir())
shutil.copytree(index / version, ".runtime", dirs_exist_ok=True)
print(f"Successfully installed {package}-{version}")
