"""Public benchmark data, which is not part of the project. CMAPE_DATA names its folder."""

import os
from pathlib import Path

import pytest


def folder(name):
    """The data set's folder. Without it, the test is skipped."""
    path = Path(os.environ.get("CMAPE_DATA", "")) / name
    if not (os.environ.get("CMAPE_DATA") and path.is_dir()):
        pytest.skip(f"needs the {name} data: set CMAPE_DATA to the folder that holds {name}/", allow_module_level=True)
    return path
