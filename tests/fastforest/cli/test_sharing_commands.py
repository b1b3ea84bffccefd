"""Reports and batch folders hold no training row."""

import re
from pathlib import Path

import pytest

import fastforest as ff
from fastforest import linear
from tests.fastforest.cli.test_report import Page
from tests.fastforest.storage.private_table import TABLE, contents_of, leaks

pytestmark = pytest.mark.filterwarnings("ignore:.*looks like an ID")
FOREST = "--weights weight --groups home --set n_estimators=40 min_samples_leaf=5"


def report(command, data=""):
    ended = command(f"report m.ff {data} --out page.html")
    assert ended.status == 0, ended.err
    text = Path("page.html").read_text(encoding="utf-8")
    page = Page(text)
    # A picture's coordinates have six decimals, which could match a number by chance.
    words = "".join(re.findall(r">([^<>]+)<", b"".join(page.pictures).decode()))
    assert leaks((re.sub(r'src="[^"]*"', "", text) + words).encode(), []) == []
    return page, text


@pytest.mark.parametrize(
    "flags",
    [
        f"--target pay --drop band {FOREST}",
        f"--target band --drop pay {FOREST} sampling=balanced",
        f"--target pay --drop band --model quantile-forest {FOREST}",
    ],
    ids=["numbers", "classes", "quantiles"],
)
def test_a_report_finds_what_a_forests_file_withheld_and_tells_none_of_it(command, flags):
    TABLE.to_csv("t.csv", index=False)
    command(f"fit t.csv --out m.ff --top 0 {flags}")
    alone, whole = report(command)[0], report(command, "t.csv")[0]
    assert "Importance out-of-bag" in whole.sections
    assert alone.sections["Error out-of-bag"][:12] == whole.sections["Error out-of-bag"][:12]
    assert "new to the model" not in command("predict m.ff t.csv").err


@pytest.mark.parametrize(
    "model",
    [ff.DecisionTreeRegressor(categorical_splits="exact"), linear.Ridge()],
    ids=["tree", "linear"],
)
def test_a_report_names_no_id_even_where_the_model_needs_them(command, model):
    TABLE.to_csv("t.csv", index=False)
    model.fit(TABLE[["age", "email"]], TABLE["pay"]).save("m.ff")
    for data in "", "t.csv":
        text = report(command, data)[1]
        assert "300 levels, not listed" in text and not re.search(r"\([12] rows?\)", text)


def test_a_batch_keeps_the_rows_only_if_asked(command):
    TABLE.to_csv("t.csv", index=False)
    jobs = """
        [[tables]]
        path = "t.csv"
        target = "pay"
        drop = "band"
        weights = "weight"
        groups = "home"
        [[models]]
        model = "random-forest"
        set = { n_estimators = 40, min_samples_leaf = 5 }
    """
    for top, flag, is_kept in (
        ("training_rows = true", "", True),
        ("", "", False),
        ("", "--training-rows", True),
    ):
        Path("jobs.toml").write_text(top + jobs)
        assert command(f"batch jobs.toml --jobs 1 {flag}").status == 0
        files = [path for path in Path("jobs-results").rglob("*") if path.is_file()]
        found = [leaks(*(contents_of(p) if p.suffix == ".ff" else (p.read_bytes(), []))) for p in files]
        assert any(found) == is_kept
