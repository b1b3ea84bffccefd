"""The recipes of CONTRIBUTING.md work as they are written, each in a copy of the package."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fastforest.kernels

CONTRIBUTING = (Path(__file__).parents[1] / "CONTRIBUTING.md").read_text(encoding="utf-8")
# The kernels stay where they are, so that their cache serves.
OPENING = f"""
import contextlib, io, json, pathlib
import fastforest, numpy as np, polars as pl
fastforest.__path__.append({str(Path(fastforest.kernels.__file__).parents[1])!r})
from fastforest._cli import main

def command(line, status=0):
    with contextlib.redirect_stdout(said := io.StringIO()), contextlib.redirect_stderr(said):
        assert main(line.split()) == status, said.getvalue()
    return said.getvalue()

random = np.random.default_rng(0)
X = pl.DataFrame(random.normal(size=(200, 2)).round(3), ["a", "b"])
"""


def blocks(heading):
    section = CONTRIBUTING.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"^```\w+\n(.*?)^```", section, re.DOTALL | re.MULTILINE)


@pytest.fixture
def package(tmp_path):
    unneeded = shutil.ignore_patterns("kernels", "bench", "__pycache__")
    return shutil.copytree(fastforest.__path__[0], tmp_path / "fastforest", ignore=unneeded)


def add_task(package, name, task, estimator, row):
    (package / "_tasks" / f"{name}.py").write_text(task, encoding="utf-8")
    (package / "_estimators" / f"{name}.py").write_text(estimator, encoding="utf-8")
    table, last = package / "_catalogue.py", '_linear("RBFRegression", "rbf-regression"),'
    table.write_text(table.read_text(encoding="utf-8").replace(last, f"{last} {row},"), encoding="utf-8")


def run(package, code):
    line = [sys.executable, "-c", OPENING + code]
    ended = subprocess.run(line, cwd=package.parent, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr


def test_adding_a_task(package):
    *sources, commands = blocks("Adding a task")
    add_task(package, "rarity", *sources)
    code = f"""
X[7, "a"] = X[7, "b"] = 9.0
X.write_csv("table.csv")
for line in {commands.splitlines()}:
    command(line.removeprefix("fastforest "))
rarities = fastforest.RarityForest(random_state=0).fit(X).predict(X)
assert rarities.argmax() == 7
assert np.array_equal(fastforest.load("rarity.ff").predict(X), rarities)
assert np.array_equal(pl.read_csv("rarities.csv")["prediction"], rarities)
page = pathlib.Path("rarity.html").read_text(encoding="utf-8")
assert "Partial dependence on a" in page and "<h2>Error" not in page
assert "has no target" in command("score rarity.ff table.csv", 2)
assert "cannot be rarity" in command("fit table.csv --model rarity-forest --target a --out m.ff", 2)
assert "--coverage needs" in command("predict rarity.ff table.csv --coverage 0.9 --out p.csv", 2)
jobs = 'tables = [{{path = "table.csv", task = "rarity"}}]', 'models = [{{model = "rarity-forest"}}]'
pathlib.Path("jobs.toml").write_text(chr(10).join(jobs))
assert "1 done, 0 failed" in command("batch jobs.toml --jobs 1")
"""
    run(package, code)


def test_a_task_s_own_column_reaches_every_command(package):
    task = """
from fastforest._tasks.regression import Regression

class Uplift(Regression):
    name = "uplift"
    criteria = Regression.criteria
    read_dataset = vars(Regression.__base__.__base__)["read_dataset"]

    @classmethod
    def take_columns(cls, columns, places):
        return {"target": columns[0].to_numpy(), "dose": columns[1].to_numpy()}

    @classmethod
    def read(cls, targets, n_rows, owner):
        return super().read(targets["target"] * (4 * targets["dose"] - 2), n_rows, owner)

    def read_scored(self, columns, numbers, places):
        return numbers[:, :1] * (4 * numbers[:, 1:] - 2)
"""
    estimator = """
from fastforest import RandomForestRegressor
from fastforest._tasks.uplift import Uplift

class UpliftForest(RandomForestRegressor):
    _task = Uplift
"""
    kind = 'TaskKind("uplift", "effects", {"target": "the outcome", "dose": "1 if treated"})'
    add_task(
        package,
        "uplift",
        task,
        estimator,
        f'Kind("UpliftForest", "up", {kind}, "forest", "_estimators.uplift")',
    )
    code = """
w = random.integers(2, size=200)
y = X["a"].to_numpy() * w
X.with_columns(w=w, y=y).write_csv("t.csv")
plain = fastforest.RandomForestRegressor(random_state=0).fit(X, y * (4 * w - 2))
assert "required: --dose" in command("fit t.csv --model up --target y --out m.ff", 2)
command("prepare t.csv --target y --dose w --out t.ffd")
for data in "t.csv --target y --dose w", "t.ffd":
    command(f"fit {data} --model up --out m.ff --top 0")
    assert np.array_equal(fastforest.load("m.ff").predict(X), plain.predict(X))
    assert np.isclose(json.loads(command("score m.ff t.csv --json"))["r2"], plain.score(X, y * (4 * w - 2)))
assert "Rows: training" in command("report m.ff t.csv --out page.html")
"""
    run(package, code)


def test_adding_a_criterion(package):
    (package.parent / "cubic.py").write_text(blocks("Adding a criterion")[0], encoding="utf-8")
    code = """
from cubic import Cubic
from fastforest.kernels import criteria

assert Cubic.number not in [criterion.number for criterion in criteria.CRITERIA]
criteria.CRITERIA += (Cubic(),)
x, y = np.arange(40.0)[:, None], random.exponential(size=40) + np.linspace(0, 3, 40)
fastforest.DecisionTreeRegressor(criterion="cubic", max_depth=1).fit(x, y).save("m.ff")
best = max(range(1, 40), key=lambda n: n * y[:n].mean() ** 3 + (40 - n) * y[n:].mean() ** 3)
assert fastforest.load("m.ff").tree_.threshold[0] == best - 0.5
"""
    run(package, code)
