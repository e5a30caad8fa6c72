"""TOML files: a lab's, a calibration's and an experiment's."""

import tomllib
from pathlib import Path
from typing import Any

TOML_LIMIT = 10_000_000


def read_toml(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text(encoding="utf-8-sig"))
