"""What the benchmark can run. `registry.py` names the entry points."""
