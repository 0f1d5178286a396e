"""Where corpora live."""

import os
from pathlib import Path

import platformdirs


def folder() -> Path:
    return Path(os.environ.get("JOINTIE_DATA") or platformdirs.user_cache_path("jointie") / "data")
