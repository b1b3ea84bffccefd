"""Draws the pictures in docs/linear.md. Run it from the repository's root."""

from pathlib import Path

import numpy as np
from matplotlib import pyplot as plt
from PIL import Image
from sklearn.datasets import load_diabetes

from fastforest import linear, plot

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
y = y.rename("progression")
STANDARD = (X - X.mean()) / X.std()
DRAWS = 200


def panels(*titles: str, sharey: bool = False) -> np.ndarray:
    _, axes = plt.subplots(1, len(titles), figsize=(9.5, 3.4), layout="constrained", sharey=sharey)
    for ax, title in zip(axes, titles, strict=True):
        ax.set_title(title)
    return axes


def save(name: str) -> None:
    path = Path(__file__).parents[1] / "img" / f"linear-{name}.png"
    plt.savefig(path, dpi=90)
    Image.open(path).convert("RGB").quantize(128).save(path, optimize=True)


def paths() -> None:
    left, right = panels("Ridge", "Lasso", sharey=True)
    plot.coefficient_path(linear.ridge_path(STANDARD, y, np.geomspace(1e5, 0.03, 100)), ax=left)
    plot.coefficient_path(linear.lasso_path(STANDARD, y), ax=right)
    save("paths")


def constraints() -> None:
    pair, models = STANDARD[["s2", "bmi"]], (linear.Ridge(budget=20**2), linear.Lasso(budget=20))
    for ax, model in zip(panels("Ridge(budget=400)", "Lasso(budget=20)"), models, strict=True):
        plot.constraint_region(model.fit(pair, y), pair, y, ax=ax)
    save("constraints")


def validation() -> None:
    left, right = panels("LassoCV(rule='1se')", "PolynomialRegression on bmi and s5")
    plot.cv_curve(linear.LassoCV(40, rule="1se").fit(STANDARD, y), ax=left)
    plot.cv_curve(linear.PolynomialRegression(range(6), cv="loo").fit(X[["bmi", "s5"]], y), ax=right)
    save("validation")


def curves() -> None:
    few, targets = X[["s5"]][:60], y[:60]
    models = (
        linear.PolynomialRegression(1),
        linear.PolynomialRegression(7),
        linear.RBFRegression(1.0, 0.1, standardize=False),
    )
    for ax, model in zip(panels("Degree 1", "Degree 7", "RBF", sharey=True), models, strict=True):
        plot.fit_curve(model.fit(few, targets), few, targets, ax=ax)
        ax.set_ylim(-100, 500)
    save("curves")


def median_errors(degree: int, size: int) -> np.ndarray:
    """Training and test error over random splits, with 142 rows held out."""
    table, targets, errors = STANDARD[["bmi", "s5"]].to_numpy(), y.to_numpy(), []
    for seed in range(DRAWS):
        rows = np.random.default_rng(seed).permutation(len(y))
        model = linear.PolynomialRegression(degree).fit(table[rows[:size]], targets[rows[:size]])
        squared = (model.predict(table[rows]) - targets[rows]) ** 2
        errors.append([squared[:size].mean(), squared[300:].mean()])
    return np.median(errors, axis=0)


def size_and_complexity() -> None:
    left, right = panels("More rows", "More terms", sharey=True)
    sizes, degrees = [20, 30, 50, 75, 100, 150, 200, 300], range(6)
    curves = [(left, sizes, f"degree {d}", [median_errors(d, size) for size in sizes]) for d in (1, 3)]
    curves += [(right, degrees, f"{n} rows", [median_errors(d, n) for d in degrees]) for n in (300, 50)]
    for i, (ax, x, label, errors) in enumerate(curves):
        training, test = np.transpose(errors)
        ax.plot(x, test, ".-", color=f"C{i % 2}", label=f"{label}, test")
        ax.plot(x, training, ".--", color=f"C{i % 2}", label=f"{label}, training")
        ax.legend(fontsize="small", loc="upper right" if ax is left else "upper left")
        print(label, np.round(errors).tolist())
    left.set(xlabel="training rows", ylabel="mean squared error", ylim=(1000, 9000))
    right.set(xlabel="degree")
    save("learning")


if __name__ == "__main__":
    for draw in paths, constraints, validation, curves, size_and_complexity:
        draw()
