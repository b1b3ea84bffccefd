"""Draws the picture in docs/shapley.md. Needs the shap package."""

import io
from pathlib import Path

import shap
from matplotlib import pyplot as plt
from PIL import Image
from sklearn.datasets import load_diabetes

from fastforest import RandomForestRegressor
from fastforest.inspection import shap_values

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
explanation = shap_values(RandomForestRegressor(random_state=0).fit(X, y), X).to_shap()

panels = []
for plot, shown in (shap.plots.beeswarm, explanation), (shap.plots.waterfall, explanation[0]):
    plot(shown, show=False)
    plt.gcf().set_size_inches(6, 4.4)
    plt.savefig(buffer := io.BytesIO(), dpi=80, bbox_inches="tight", pad_inches=0.2)
    plt.close()
    panels.append(Image.open(buffer))

left, right = panels
picture = Image.new("RGB", (left.width + right.width, max(left.height, right.height)), "white")
picture.paste(left, (0, picture.height - left.height))
picture.paste(right, (left.width, picture.height - right.height))
picture.quantize(128).save(Path(__file__).parents[1] / "img" / "shapley.png", optimize=True)
