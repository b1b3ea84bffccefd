"""Fitting a blend: each member in turn, given up after a few trees if it would earn no weight."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fastforest._auto.additive import fit_additive
from fastforest._auto.forests import bags_of, default_forest, honest_sums, plan_part
from fastforest._auto.honest import blend_record
from fastforest._auto.targets import Targets
from fastforest._auto.weighing import FEWEST_ROWS, LEAST_WEIGHT, Scales
from fastforest._fit.bags import plan_bags
from fastforest._fit.copies import is_tally
from fastforest._fit.training import Training
from fastforest._growth.dispatch import grow_trees
from fastforest._learners.progress import tree_progress
from fastforest._learners.seeds import draw_seeds
from fastforest._model.blend import (
    ADDITIVE,
    AFTER_ADDITIVE,
    AFTER_FOREST,
    EXTRA,
    FOREST,
    MEMBERS,
    Blend,
    BlendedModel,
    Sharpening,
    part_weights,
)
from fastforest._model.ensemble import Ensemble
from fastforest._model.fitted import Shaping, Usage
from fastforest._oob.scoring import with_score

_FORESTS = FOREST, EXTRA, AFTER_FOREST, AFTER_ADDITIVE
_FIRST = next(iter(MEMBERS))
# These parts cost time and memory in proportion to the classes, and with more than so many gain too little.
_MOST_CLASSES = {ADDITIVE: 100, AFTER_FOREST: 32, AFTER_ADDITIVE: 8}
_TRIAL_SHARE, _FEWEST_TRIAL_TREES = 0.2, 10
_FEWEST_UNITS = 5


def fit_blend(parameters: Any, training: Training) -> BlendedModel:
    n_trees = int(parameters.n_estimators)
    Usage.of(parameters).deciding(training.task)  # Refuses a threshold that does not suit the classes.
    with tree_progress(parameters.verbose, len(_FORESTS) * n_trees) as report:
        fit = _Fit(training, draw_seeds(parameters.random_state, len(_FORESTS) * n_trees), parameters.n_jobs)
        for member in MEMBERS:
            fit.try_member(member, report)
    blend = fit.blend()
    if parameters.verbose:
        print(f"Chose: {blend.describe_members()}.", file=sys.stderr)
    model = BlendedModel(
        training.schema,
        blend,
        fit.max_features,
        Shaping.of(parameters),
        is_forest=True,
        fingerprint=training.fingerprint(parameters.n_jobs),
        bags=fit.bags,
        usage=Usage.of(parameters),
    )
    honest, counts = {name: fit.honest[name] for name in blend.parts}, fit.counts[blend.guide]
    del fit  # With the parts that were dropped.
    record = blend_record(model, training, honest, counts)
    return replace(model, out_of_bag=with_score(record, model.task, True))


class _Fit:
    """The parts so far, with their honest predictions."""

    max_features: int

    def __init__(self, training: Training, seeds: list[int], n_jobs: int | None) -> None:
        bags = plan_bags(default_forest(training, n_jobs), training, training.weights)
        assert bags is not None
        self.training, self.bags, self.n_jobs = training, bags, n_jobs
        self.seeds = dict(zip(_FORESTS, np.reshape(seeds, (len(_FORESTS), -1)).tolist(), strict=True))
        self.targets = Targets.of(training, bags)
        self.scales = Scales(self.targets)
        self.parts: dict[str, Ensemble] = {}
        self.honest: dict[str, np.ndarray] = {}  # Of each part, as it predicts.
        self.counts: dict[str, np.ndarray] = {}
        self.candidates: dict[str, np.ndarray] = {}  # Of each member: centred, for the rows of the scales.
        # A row of a tally is many cases, and to leave them all out misleads about its pattern.
        self.can_compare = (
            len(self.scales.rows) >= FEWEST_ROWS
            and self.targets.n_effective >= _FEWEST_UNITS
            and bool(np.ptp(self.targets.y[self.scales.rows], axis=0).any())
            and not is_tally(training, n_jobs)
        )

    def try_member(self, member: str, report: Callable[[float], None]) -> None:
        *bases, part = MEMBERS[member]
        is_affordable = self.training.task.n_cells <= _MOST_CLASSES.get(part, np.inf)
        if part != FOREST and not (self.can_compare and is_affordable and self.parts.keys() >= set(bases)):
            report(len(self.seeds.get(part, ())))
        elif part != ADDITIVE:
            self._grow(member, report)
        elif (additive := fit_additive(self.training, self.targets)).ensemble is not None:
            self.parts[part], self.honest[part] = additive.ensemble, additive.honest
        if part in self.parts:
            self.candidates[member] = self._candidate(member, self.honest)

    def _grow(self, member: str, report: Callable[[float], None]) -> None:
        *bases, part = MEMBERS[member]
        seeds, residuals = self.seeds[part], None
        if bases:  # A row that was in every bag has no residual.
            residuals = self.targets.y - self._centred(bases[0], self.honest[bases[0]])
            np.nan_to_num(residuals, copy=False)
        bags = bags_of(part, self.bags, len(seeds))
        plan = plan_part(part, self.training, residuals, bags, self.n_jobs)
        task = plan.task if bases else self.training.task
        n_tried = len(seeds) if part == FOREST else max(int(_TRIAL_SHARE * len(seeds)), _FEWEST_TRIAL_TREES)
        trees = grow_trees(plan, seeds[:n_tried], self.n_jobs, report)
        sums = honest_sums(Ensemble(trees, task), self.training, bags, self.n_jobs)
        if part == FOREST:
            self.max_features = plan.settings.max_features
        else:
            # The noise of so few trees shrinks a weight, but does not change its sign.
            trial = self._candidate(member, self.honest | {part: sums.means()})
            weights = self.scales.weigh(self.candidates | {member: trial})
            if weights is None or weights[member] < LEAST_WEIGHT:
                report(len(seeds) - len(trees))
                return
        if rest := grow_trees(plan, seeds[n_tried:], self.n_jobs, report):
            sums.add(Ensemble(rest, task))
        self.parts[part] = Ensemble(trees + rest, task)
        self.honest[part], self.counts[part] = sums.means(), sums.counts

    def _centred(self, part: str, prediction: np.ndarray) -> np.ndarray:
        """Put a part's predictions on the scale of the targets' `y`."""
        if part not in (FOREST, EXTRA):
            return prediction
        return prediction[:, -len(self.targets.mean) :] - self.targets.mean

    def _candidate(self, member: str, honest: Mapping[str, np.ndarray]) -> np.ndarray:
        return np.sum([self._centred(part, honest[part][self.scales.rows]) for part in MEMBERS[member]], 0)

    def _members(self) -> dict[str, float] | None:
        """Weigh the members, and drop the lightest until all are worth keeping."""
        kept = dict(self.candidates)
        while (weights := self.scales.weigh(kept)) is not None:
            lightest = min(weights, key=weights.__getitem__)
            if weights[lightest] >= LEAST_WEIGHT or len(kept) == 1:
                weights = {name: weight for name, weight in weights.items() if weight >= LEAST_WEIGHT}
                if part_weights(weights).keys() <= {ADDITIVE}:  # Intervals need some forest's spread.
                    weights[_FIRST] = LEAST_WEIGHT
                return dict(sorted(weights.items(), key=lambda item: -item[1]))
            del kept[lightest]
        return None

    def blend(self) -> Blend:
        task, members = self.training.task, self._members() if self.can_compare else None
        sharpening = Sharpening() if task.classes else None
        if members is None:
            return Blend(self.parts, {_FIRST: 1.0}, np.zeros(task.n_cells), sharpening, task)
        if task.classes:
            weighted = [weight * self.candidates[name] for name, weight in members.items()]
            sharpening = self.scales.sharpening(np.sum(weighted, axis=0))
        weights, mean = part_weights(members), self.targets.cells(np.zeros((1, len(self.targets.mean))))[0]
        constant = mean * (1 - weights.get(FOREST, 0) - weights.get(EXTRA, 0))
        return Blend(self.parts, members, constant, sharpening, task)
