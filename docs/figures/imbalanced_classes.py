"""Draws the picture in docs/imbalanced-classes.md. Its argument is the file of kdd04_protein."""

import sys
from pathlib import Path

import polars as pl
from matplotlib import pyplot as plt
from PIL import Image
from sklearn.model_selection import train_test_split

from fastforest import RandomForestClassifier, plot

table = pl.read_csv(sys.argv[1], infer_schema_length=None)
X, X_test, y, y_test = train_test_split(
    table.drop("target"), table["target"], stratify=table["target"], random_state=0
)
plain = RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
forest = RandomForestClassifier(300, sampling="balanced", oob_score=True, random_state=0).fit(X, y)

figure, (left, middle, right) = plt.subplots(1, 3, figsize=(12.5, 3.9), layout="constrained")
for label, model in {"uniform": plain, "balanced": forest}.items():
    plot.roc(model, label=label, ax=left)
    plot.precision_recall(model, label=label, ax=middle)
plot.reliability(forest, X_test, y_test, label="uncalibrated", ax=right)
plot.reliability(forest, X_test, y_test, calibrated=True, ax=right)

path = Path(__file__).parents[1] / "img" / "imbalanced-classes.png"
figure.savefig(path, dpi=90)
Image.open(path).convert("RGB").quantize(128).save(path, optimize=True)
