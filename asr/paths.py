"""Where the files that ship with the project are, in a checkout and in an installed wheel."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_INSTALLED = (_PACKAGE / "_shared").is_dir()  # pyproject.toml copies these folders into a wheel
_ROOT = _PACKAGE / "_shared" if _INSTALLED else _PACKAGE.parent

SHIPPED_MODELS = {name: _PACKAGE / name for name in ("bundled", "accurate")}
BUNDLED_MODEL = SHIPPED_MODELS["bundled"]
CONFIGS = _ROOT / "configs"
EXAMPLES = _ROOT / "data" / "examples"
DATA = Path("data") if _INSTALLED else _ROOT / "data"
CACHE_VARIABLE = "ASR_CACHE_DIR"


def cache() -> Path:
    """For converted encoders and their features. All of it can be made again."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "asr")
    return Path(os.path.expanduser(os.environ.get(CACHE_VARIABLE) or usual))  # Path's can raise
