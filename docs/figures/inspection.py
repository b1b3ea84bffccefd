"""Draws the pictures in docs/inspection.md and docs/walkthrough.md. Run it from the repository's root."""

from pathlib import Path
from typing import Any

from matplotlib import pyplot as plt
from PIL import Image
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.model_selection import train_test_split

from fastforest import PrunedTreeRegressor, RandomForestRegressor, inspection, plot


def panels(count: int) -> Any:
    return plt.subplots(1, count, figsize=(1.5 + 4.2 * count, 3.4), layout="constrained")[1]


def save(ax: Any, name: str) -> None:
    path = Path(__file__).parents[1] / "img" / f"{name}.png"
    ax.figure.savefig(path, dpi=90)
    Image.open(path).convert("RGB").quantize(128).save(path, optimize=True)


X, y = make_friedman1(500, n_features=10, noise=1, random_state=0)
forest = RandomForestRegressor(200, random_state=0).fit(X, y)
save(plot.oob_curve(inspection.oob_curve(forest, X, y), ax=panels(1)), "inspection-curve")
save(plot.importance(inspection.oob_importance(forest, X, y)), "inspection-importance")
left, right = panels(2)
plot.partial_dependence(inspection.partial_dependence(forest, X, 0, kind="both"), ax=left)
both = inspection.partial_dependence(forest, X[:100], (0, 1), grid_resolution=15)
save(plot.partial_dependence(both, ax=right), "inspection-dependence")

table = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X, _, y, _ = train_test_split(*table, test_size=0.25, random_state=1)
tree = PrunedTreeRegressor(rule="1se", random_state=0).fit(X, y)
left, right = panels(2)
plot.pruning(tree, ax=left)
save(plot.tree(tree, ax=right), "walkthrough-tree")

forest = RandomForestRegressor("auto", random_state=0).fit(X, y)
grid = {"max_features": [3, 6], "min_samples_leaf": [1, 8]}
best = inspection.tune_oob(RandomForestRegressor(200, random_state=0), X, y, grid).best_estimator
left, right = panels(2)
for label, model in {"default": forest, "tuned": best}.items():
    plot.oob_curve(inspection.oob_curve(model, X, y), label=label, ax=left)
save(plot.importance(inspection.oob_importance(best, X, y), ax=right), "walkthrough-forest")
