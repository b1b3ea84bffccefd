import json
from pathlib import Path

import numpy as np
import pytest

from fastforest.bench.report import Column, Report, Section, figure
from fastforest.bench.settings import Settings

COLUMNS = [Column("engine", "engine"), Column("seconds", "fit s", figure)]


@pytest.mark.parametrize(
    ("value", "text"), [(0, "0"), (0.012345, "0.0123"), (9.999, "10.0"), (12345.6, "12,346"), (-1.5, "-1.50")]
)
def test_figures_keep_three_digits(value, text):
    assert figure(value) == text


def test_text_is_aligned_and_marks_gaps():
    section = Section("Title", COLUMNS, [{"engine": "a", "seconds": 1.5}, {"engine": "b"}], ["A note."])
    assert section.to_text().splitlines() == [
        "Title",
        "engine  fit s",
        "------  -----",
        "a        1.50",
        "b           -",
        "A note.",
    ]


def test_json_holds_raw_values_settings_and_versions():
    row = {"engine": "a", "seconds": np.float32(0.5), "all": np.arange(2)}
    section = Section("Title", COLUMNS, [row], versions={"peer": "1.0"})
    content = json.loads(Report(Settings(data_dir=Path("data")), [section]).to_json())
    assert content["sections"][0]["rows"] == [{"engine": "a", "seconds": 0.5, "all": [0, 1]}]
    assert content["settings"]["data_dir"] == "data"
    assert content["versions"]["peer"] == "1.0"
    assert content["versions"]["numpy"] == np.__version__
