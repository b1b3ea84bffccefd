import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import fastforest as ff


def lines(X, y, **options):
    return ff.DecisionTreeRegressor(random_state=0).fit(X, y).to_text(**options).splitlines()


def test_text_names_columns_levels_and_missing_sides():
    table = pd.DataFrame({"age": [1, 2, np.nan, 8, 8, 8, 8, 8], "town": list("abcaabbc")})
    assert lines(table, [0, 0, 0, 10, 10, 10, 10, 12]) == [
        "all rows: 6.5 (8 rows)",
        "|- age <= 5 or missing: 0 (3 rows)",
        "`- age > 5: 10.4 (5 rows)",
        "   |- town in {'c'}: 12 (1 row)",
        "   `- town not in {'c'} or missing: 10 (4 rows)",
    ]


def test_depth_limit_and_names():
    assert lines([[0], [1], [2]], [0, 1, 9], max_depth=1, feature_names=["n"], digits=2) == [
        "all rows: 3.3 (3 rows)",
        "|- n <= 1.5 or missing: 0.5 (2 rows) ...",
        "`- n > 1.5: 9 (1 row)",
    ]


@pytest.mark.parametrize(
    ("values", "test"),
    [
        ([1.0, 1.0, np.nan], "v is present"),
        ([False, False, True], "v is False"),
        (pd.to_datetime(["1970-01-01", "1970-01-01", "1970-01-03"]), "v <= 86400 s (1970-01-02)"),
        (pd.Categorical([5, 5, 7]), "v in {7}"),
    ],
)
def test_each_kind_of_column(values, test):
    assert lines(pd.DataFrame({"v": values}), [0, 0, 1])[1].startswith("|- " + test)


@pytest.mark.parametrize("values", [["a", "a", None], ["a", None, None], ["a", "b", "b", None, None]])
def test_missing_levels_go_where_the_text_says(values):
    table = pd.DataFrame({"v": pd.Series(values, dtype=object)})
    assert [": 1 (" in line for line in lines(table, table["v"].isna())[1:] if "missing" in line] == [True]


@pytest.mark.parametrize(
    "pair", [(0.1, 0.2), (16777216, 16777217), (1 + 2**-52, 1 + 2**-51), (1e-300, 3e-300)]
)
def test_the_printed_threshold_is_the_one_used(pair):
    model = ff.DecisionTreeClassifier().fit(np.array(pair, float)[:, None], [0, 1])
    for text in model.to_text(digits=1), model.to_dot(digits=1):
        printed = float(re.search(r"<= ([-+.e\d]+)", text)[1])
        assert model.predict([[printed], [np.nextafter(printed, np.inf)]]).tolist() == [0, 1]


def test_classes_and_several_outputs():
    model = ff.DecisionTreeClassifier().fit([[0]] * 4, [["a", "x"]] * 3 + [["b", "x"]])
    assert model.to_text() == "all rows: a, 75%; x, 100% (4 rows)\n"


def test_names_stay_text():
    name = 'a"]; \\N &lt; <b>\x1b[2J\n'
    model = ff.DecisionTreeClassifier().fit(pd.DataFrame({name: [0, 1]}), ["\\", '"'])
    assert model.to_text().replace("\n", "", 3).isprintable()
    if not shutil.which("dot"):
        pytest.skip("needs Graphviz")
    svg = subprocess.run(["dot", "-Tsvg"], input=model.to_dot().encode(), capture_output=True, check=True)
    shown = {element.text for element in ElementTree.fromstring(svg.stdout).iterfind(".//{*}text")}
    assert {'a"]; \\N &lt; <b>\\x1b[2J\\n <= 0.5', "\\, 100%", '", 100%'} <= shown


@pytest.mark.parametrize("options", [{"max_depth": -1}, {"digits": 0}, {"feature_names": ["a", "b"]}])
def test_mistakes_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        lines([[0], [1]], [0, 1], **options)


def test_an_unfitted_tree():
    with pytest.raises(NotFittedError):
        ff.DecisionTreeRegressor().to_dot()


def test_the_text_of_a_chain_is_bounded_and_says_what_it_lacks():
    row = np.arange(4000.0)
    chain = ff.DecisionTreeClassifier().fit(row[:, None], row % 2)
    *shown, last = chain.to_text().splitlines()
    assert sum(map(len, shown)) < 1e5 and any(line.endswith("...") for line in shown)
    assert f"{chain.tree_.node_count - len(shown):,} nodes" in last and f"to {chain.get_depth():,}." in last
    assert chain.to_text(max_depth=4000) == chain.to_text()
    assert "Left out" not in chain.to_text(max_depth=1000)
