"""The measurements behind docs/measurements.md. `python scripts/benchmark.py --help` lists them."""
