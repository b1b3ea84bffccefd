"""The manual's Python examples run, and its links lead somewhere."""

import importlib
import re
import shutil
from pathlib import Path

import matplotlib
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, request):
    for table in re.findall(r'"(\w+\.csv\.gz)"', "".join(examples(page))):
        shutil.copy(request.getfixturevalue("data_dir") / table, tmp_path)
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for example in examples(page):
        exec(compile(example, str(page), "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    "name", ["fastforest", "fastforest.inspection", "fastforest.linear", "fastforest.plot"]
)
def test_the_reference_lists_every_public_name(name):
    listed = re.findall(r"\w+", (ROOT / "docs" / "api.md").read_text(encoding="utf-8"))
    assert set(importlib.import_module(name).__all__) <= set(listed)
