"""Where the files that ship with the project are, in a checkout and in an installed wheel."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_INSTALLED = (_PACKAGE / "_shared").is_dir()  # pyproject.toml copies these folders into a wheel
_ROOT = _PACKAGE / "_shared" if _INSTALLED else _PACKAGE.parent

BUNDLED_MODEL = _PACKAGE / "bundled"
CONFIGS = _ROOT / "configs"
EXAMPLES = _ROOT / "data" / "examples"
DATA = Path("data") if _INSTALLED else _ROOT / "data"
