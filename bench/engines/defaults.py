"""Each library at its own defaults, but for the number of trees, on a table as it is."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import fastforest
from fastforest.bench.datasets.catalogue import to_array
from fastforest.bench.datasets.folds import Trial
from fastforest.bench.engines.ours import without_compiling
from fastforest.bench.engines.yggdrasil import ydf_predictor, ydf_task
from fastforest.bench.isolate import run_command
from fastforest.bench.measure import timed

_SUFFIX = {True: "Classifier", False: "Regressor"}


class Outcome(NamedTuple):
    """The result of one fold. Only fastforest gives the last two fields."""

    loss: float
    out_of_bag_loss: float | None = None
    fit_seconds: float | None = None


def _forest(module: Any, trial: Trial, seed: int) -> Any:
    forest = getattr(module, "RandomForest" + _SUFFIX[trial.classify])
    return forest(n_estimators=trial.trees, n_jobs=trial.jobs, random_state=seed)


def _fastforest(trial: Trial) -> Iterator[Outcome]:
    for seed, held_out in trial.folds:
        forest = _forest(fastforest, trial, seed).set_params(oob_score=True)
        seconds, _ = without_compiling(timed, forest.fit, trial.X.filter(~held_out), trial.y[~held_out])
        loss = trial.loss(forest.predict(trial.X.filter(held_out)), held_out)
        out_of_bag = (
            1 - forest.oob_score_ if trial.classify else trial.loss(forest.oob_prediction_, ~held_out)
        )
        yield Outcome(loss, out_of_bag, seconds)


def _on_codes(fit: Callable[[Any, Any, int], Any], trial: Trial) -> Iterator[Outcome]:
    codes = to_array(trial.X)
    for seed, held_out in trial.folds:
        model = fit(codes[~held_out], trial.y[~held_out], seed)
        yield Outcome(trial.loss(model.predict(codes[held_out]), held_out))


def _scikit_learn(trial: Trial) -> Iterator[Outcome]:
    from sklearn import ensemble

    return _on_codes(lambda X, y, seed: _forest(ensemble, trial, seed).fit(np.asfortranarray(X), y), trial)


def _lightgbm(trial: Trial) -> Iterator[Outcome]:
    import lightgbm

    booster = partial(getattr(lightgbm, "LGBM" + _SUFFIX[trial.classify]), n_jobs=trial.jobs, verbose=-1)
    texts = [place for place, column in enumerate(trial.X) if is_text(column)]
    return _on_codes(
        lambda X, y, seed: booster(random_state=seed).fit(X, y, categorical_feature=texts), trial
    )


def _ydf(trial: Trial) -> Iterator[Outcome]:
    import ydf

    columns = {f"x{place}": _ydf_column(column) for place, column in enumerate(trial.X)}
    for seed, held_out in trial.folds:
        learner = ydf.RandomForestLearner(
            label="y",
            task=ydf_task(trial.classify),
            num_trees=trial.trees,
            compute_oob_performances=False,
            num_threads=trial.jobs,
            random_seed=seed,
        )
        training = {name: values[~held_out] for name, values in (columns | {"y": trial.y}).items()}
        predict = ydf_predictor(learner.train(training, verbose=0), trial.classify, trial.jobs)
        yield Outcome(trial.loss(predict({name: x[held_out] for name, x in columns.items()}), held_out))


def _ydf_column(column: pl.Series) -> np.ndarray:
    if is_text(column):
        return np.char.encode(column.cast(pl.String).fill_null("").to_list())  # To YDF, "" is missing.
    return to_array(column.to_frame()).ravel()


def is_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


def _ranger(trial: Trial) -> Iterator[Outcome]:
    with tempfile.TemporaryDirectory(prefix="fastforest-bench-") as name:
        folder = Path(name)
        pl.DataFrame(to_array(trial.X), orient="row").fill_nan(None).write_csv(folder / "X.csv")
        pl.DataFrame({"y": trial.y}).write_csv(folder / "y.csv")
        pl.DataFrame([fold.held_out.astype(np.int8) for fold in trial.folds]).write_csv(folder / "folds.csv")
        seeds = [fold.seed + 1 for fold in trial.folds]  # To ranger, 0 is no seed.
        arguments = map(str, [folder, trial.classify, trial.trees, trial.jobs, *seeds])
        script = Path(__file__).with_name("ranger_defaults.R")
        lines = run_command(["Rscript", script, *arguments], jobs=trial.jobs).splitlines()
    for line, fold in zip(lines, trial.folds, strict=True):
        yield Outcome(trial.loss(np.array(line.split(), np.float64), fold.held_out))


# By the name of the package.
DEFAULTS = {
    "fastforest": _fastforest,
    "scikit-learn": _scikit_learn,
    "ranger": _ranger,
    "ydf": _ydf,
    "lightgbm": _lightgbm,
}


def outcomes(package: str, trial: Trial) -> list[Outcome]:
    return list(DEFAULTS[package](trial))
