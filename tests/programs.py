"""Programs that some tests need and that a user's machine may lack."""

import os
import shutil

import pytest


def require_program(*names):
    """The path of the first of these on PATH. Without one a test skips, but in CI it fails."""
    for name in names:
        if path := shutil.which(name):
            return path
    skip_outside_ci(f"{names[0]} is not installed")
    return None


def skip_outside_ci(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)
