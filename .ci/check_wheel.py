"""Check that a wheel gives this clone's results, bit for bit, and that one with kernels compiles nothing.

python .ci/check_wheel.py WHEEL
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from fastforest.bench.settings import Settings
from fastforest.bench.suites import startup

wheel = Path(sys.argv[1])
_, totals, calls = startup.run(Settings(against=[wheel], repeats=1))
print(totals.to_text(), calls.to_text(), sep="\n\n")
if len(totals.rows) < 2 or totals.rows[1]["n_identical"] < len(calls.rows):
    sys.exit("The wheel does not give the clone's results.")
if totals.rows[1]["total_seconds"] and not wheel.name.endswith("-any.whl"):
    sys.exit("The wheel compiled a kernel.")
