"""Draws the pictures in docs/pruning.md. Run it from the repository's root."""

from pathlib import Path
from typing import Any

from PIL import Image
from sklearn.datasets import load_diabetes

import fastforest as ff


def save(ax: Any, name: str) -> None:
    path = Path(__file__).parents[1] / "img" / f"pruning-{name}.png"
    ax.figure.savefig(path, dpi=90)
    Image.open(path).convert("RGB").quantize(128).save(path, optimize=True)


X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
tree = ff.PrunedTreeRegressor(cv=10, rule="1se", random_state=0).fit(X, y)
two = X[["bmi", "s5"]]
save(ff.plot.pruning(tree), "curve")
save(ff.plot.tree(tree), "tree")
save(ff.plot.partition(ff.PrunedTreeRegressor(random_state=0).fit(two, y), two, y), "partition")
