"""The papers' tables and figures, and the benchmarks. Run each with ``python -m``."""
