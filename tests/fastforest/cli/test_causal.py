from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import fastforest
from fastforest._model.wording import rounded
from fastforest.bench.datasets.treatments import trial

FIT = "fit trial.csv --target sales --treatment mail --set n_estimators=60 --out m.ff"


@pytest.fixture
def table(tmp_path):
    X, y, treatment, _ = trial("nw-b", 0, 400, 5)
    table = pl.DataFrame(X.round(3), list("abcde")).with_columns(
        sales=y.round(3), mail=np.where(treatment, "sent <b>", "none")
    )
    table.write_csv(tmp_path / "trial.csv")
    return table


def test_fit_predict_and_report_give_what_python_does(command, table):
    fitted, X = command(FIT), table.drop("sales", "mail")
    expected = fastforest.CausalForest(60, random_state=0).fit(X, table["sales"], table["mail"])
    average = rounded(expected.average_effect().estimate)
    assert f"effect on sales of 'sent <b>' in place of 'none' is {average}," in fitted.out, fitted.err
    assert fitted.out.split("splits near the roots:")[1].split()[0] == "a"
    found = command("predict m.ff trial.csv --coverage 0.9").table
    assert_array_equal(found, np.c_[expected.predict(X), expected.effect_interval(X, 0.9)])
    for words in "", "trial.csv":
        assert command(f"report m.ff {words} --out m.html").status == 0
        page = Path("m.html").read_text(encoding="utf-8")
        assert (
            f"effect on sales of &#x27;sent &lt;b&gt;&#x27; in place of &#x27;none&#x27; is {average},"
            in page
        )
        assert "Do the effects differ?" in page and "<b>" not in page
    assert "Partial dependence on a" in page and f"is {average}," in fastforest.report(expected, X).html


@pytest.mark.parametrize(
    ("control", "treated", "name"),
    [("b", "a", "a"), ("sent", "none", "none"), (2.0, 1.0, "1"), (True, False, "false")],
)
def test_the_treated_value_can_be_named(command, table, control, treated, name):
    X, is_treated = table.drop("sales", "mail"), (table["mail"] != "none").to_numpy()
    expected = fastforest.CausalForest(60, random_state=0).fit(X, table["sales"], is_treated)
    table.with_columns(mail=np.where(is_treated, treated, control)).write_csv("trial.csv")
    Path("jobs.toml").write_text(
        'out = "out"\n[[tables]]\npath = "trial.csv"\ntarget = "sales"\ntreatment = "mail"\n'
        f'[[models]]\nmodel = "causal-forest"\nset = {{ n_estimators = 60, treated = "{name}" }}\n'
    )
    assert command("batch jobs.toml --jobs 1").status == 0
    (batched,) = Path("out").rglob("trial-causal-forest-*.ff")
    for words in f"--treated {name}", f"--set treated={name}":
        fitted = command(f"{FIT} {words}")
        assert fitted.out.count("in place of") == 1, fitted.err
        assert f"of {treated!r} in place of {control!r} is" in fitted.out
        for path in "m.ff", batched:
            assert_array_equal(fastforest.load(path).predict(X), expected.predict(X))
    assert command("report m.ff trial.csv --out m.html").status == 0


def test_the_treated_value_is_never_guessed(command, table):
    table.with_columns(table["mail"].replace("sent <b>", "mail")).write_csv("trial.csv")
    assert "of 'mail' in place of 'none' is" in command(FIT).out
    table.with_columns(table["mail"].replace("none", "called")).write_csv("trial.csv")
    assert "--treated" in command(FIT).mistake
    assert "are 'called' and 'sent <b>'" in command(f"{FIT} --treated sent").mistake
    assert "needs --treatment" in command("fit trial.csv --target sales --treated a --out m.ff").mistake


def test_a_cluster_grows_the_same_forest(command, table, cluster):
    assert command(FIT).status == 0
    expected = command("predict m.ff trial.csv --coverage 0.9").table
    assert command(f"{FIT} --scheduler {cluster.scheduler_address}").status == 0
    assert command("predict m.ff trial.csv --coverage 0.9").table.equals(expected)


def test_a_batch_scores_out_of_bag(command, table):
    Path("jobs.toml").write_text(
        'out = "out"\n[[tables]]\npath = "trial.csv"\ntarget = "sales"\ntreatment = "mail"\n'
        '[[models]]\nmodel = "causal-forest"\nset = { n_estimators = 60 }\n'
    )
    ended = command("batch jobs.toml --jobs 1")
    assert ended.status == 0, ended.err
    (model,) = Path("out").rglob("trial-causal-forest-*.ff")
    assert pl.read_csv("out/results.csv")["score"][0] == pytest.approx(fastforest.load(model).oob_score_)


@pytest.mark.parametrize("given", [0.5, "chance"])
def test_a_known_propensity_is_a_number_or_a_column(command, table, given):
    X, chances = table.drop("sales", "mail"), np.tile([0.45, 0.55], 200) if given == "chance" else given
    (table.with_columns(chance=chances) if given == "chance" else table).write_csv("trial.csv")
    expected = fastforest.CausalForest(60, random_state=0)
    expected.fit(X, table["sales"], table["mail"], propensity=chances)
    Path("jobs.toml").write_text(
        f'out = "out"\n[[tables]]\npath = "trial.csv"\ntarget = "sales"\ntreatment = "mail"\n'
        f'propensity = {given!r}\n[[models]]\nmodel = "causal-forest"\nset = {{ n_estimators = 60 }}\n'
    )
    assert command(f"{FIT} --propensity {given}").status == command("batch jobs.toml --jobs 1").status == 0
    for path in "m.ff", *Path("out").rglob("trial-causal-forest-*.ff"):
        assert_array_equal(fastforest.load(path).predict(X), expected.predict(X))


def test_a_wrong_propensity_is_named(command, table):
    assert "for the treatment" in command("fit trial.csv --target sales --propensity 0.5 --out m.ff").mistake
    assert "to be the propensity" in command(f"{FIT} --propensity chance").mistake
    assert "but it is 50.0" in command(f"{FIT} --propensity 50").mistake
    assert "only one of" in command(f"{FIT} --propensity mail").mistake
    assert "'sent <b>'. Its mean is 0.2, but" in command(f"{FIT} --propensity 0.2").err


def test_mistakes_are_named(command, table):
    assert "--treatment" in command("fit trial.csv --target sales --model causal-forest --out m.ff").mistake
    assert "causal-forest" in command(f"{FIT} --model extra-trees").mistake
    assert "own effect" in command(f"{FIT} --test trial.csv").mistake
    assert "no dataset" in command("prepare trial.csv --target sales --treatment mail --out t.ffd").mistake
    assert command(FIT).status == 0 and "own effect" in command("score m.ff trial.csv").mistake
    table.with_columns(table["mail"].scatter(5, None)).write_csv("trial.csv")
    assert "Each row needs its treatment" in command(FIT).mistake
    table.with_columns(mail=pl.lit(1)).write_csv("trial.csv")
    assert "treatment is 1 in every row" in command(FIT).mistake
