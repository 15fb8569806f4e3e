"""Measures speed, memory and accuracy. The code is in benchmarks/, which is not installed."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    from benchmarks.main import main

    sys.exit(main())
