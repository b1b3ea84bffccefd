"""No command replaces a file of another kind, or leaves one behind."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

FIT = "fit shops.csv --target sales --model ridge --top 0 --out"
WRITERS = {
    "model.ff": FIT,
    "table.ffd": "prepare shops.csv --target sales --out",
    "page.html": "report m.ff --out",
    **dict.fromkeys(["answers.csv", "answers.tsv.gz", "answers.parquet"], "predict m.ff shops.csv --out"),
}


def test_each_command_replaces_its_own_kind_of_file_and_no_other(command, shops):
    command(f"{FIT} m.ff")
    shops.write_csv("other.csv")
    shops.write_parquet("other.parquet")
    Path("other.html").write_text("<!doctype html>\n<p>Mine</p>")
    Path("other.csv.gz").write_text("Not even gzip")
    for name, writer in [*WRITERS.items()] * 2:
        assert command(f"{writer} {name}").status == 0
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for writer in set(WRITERS.values()):
        others = [name for name in WRITERS if WRITERS[name] != writer]
        for name in [*others, *Path().glob("other.*")]:
            assert "so it is not replaced" in command(f"{writer} {name}").mistake
    assert "so it is not replaced" in command("bench --json other.csv").mistake
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


# It is signalled once the cells are on disk.
SIGNALLED = """
import signal, sys
from fastforest._cli import main
from fastforest._dataset import format
format.begin_file = lambda file: signal.raise_signal(int(sys.argv[1]))
main("prepare shops.csv --target sales --out table.ffd".split())
"""


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_a_killed_prepare_leaves_no_cells_for_good(command, shops, pytestconfig, name):
    number, variables = getattr(signal, name), os.environ | {"PYTHONPATH": str(pytestconfig.rootpath)}
    assert (
        subprocess.run([sys.executable, "-c", SIGNALLED, str(int(number))], env=variables).returncode
        == -number
    )
    assert (os.listdir() == ["shops.csv"]) == (name == "SIGTERM")
    assert command("prepare shops.csv --target sales --out next.ffd").status == 0
    assert sorted(os.listdir()) == ["next.ffd", "shops.csv"]
