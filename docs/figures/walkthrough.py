"""Draws the pictures in docs/walkthrough.md."""

from pathlib import Path

from matplotlib import pyplot as plt
from matplotlib.figure import Figure
from PIL import Image
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

from fastforest import PrunedTreeRegressor, RandomForestRegressor, inspection, plot


def save(figure: Figure, name: str) -> None:
    path = Path(__file__).parents[1] / "img" / f"walkthrough-{name}.png"
    figure.savefig(path, dpi=90)
    Image.open(path).convert("RGB").quantize(128).save(path, optimize=True)


X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X, _, y, _ = train_test_split(X, y, test_size=0.25, random_state=1)

tree = PrunedTreeRegressor(rule="1se", random_state=0).fit(X, y)
figure, (left, right) = plt.subplots(1, 2, figsize=(10.5, 3.4), layout="constrained")
plot.pruning(tree, ax=left)
plot.tree(tree, ax=right)
save(figure, "tree")

forest = RandomForestRegressor("auto", random_state=0).fit(X, y)
grid = {"max_features": [3, 6], "min_samples_leaf": [1, 8]}
best = inspection.tune_oob(RandomForestRegressor(200, random_state=0), X, y, grid).best_estimator
figure, (left, right) = plt.subplots(1, 2, figsize=(10.5, 3.4), layout="constrained")
plot.oob_curve(inspection.oob_curve(forest, X, y), label="default", ax=left)
plot.oob_curve(inspection.oob_curve(best, X, y), label="tuned", ax=left)
plot.importance(inspection.oob_importance(best, X, y), ax=right)
save(figure, "forest")
