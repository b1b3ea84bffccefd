"""A table in which every row's values are its own, and a search for them."""

import numpy as np
import pandas as pd

N_ROWS = 300
_random = np.random.default_rng(0)
_age = _random.integers(20, 70, N_ROWS)
_pay = (20 + _age / 5 + _random.normal(size=N_ROWS) * 2).round(7)
TABLE = pd.DataFrame(
    {
        "age": _age,
        "email": [f"person{number}@example.org" for number in _random.permutation(N_ROWS)],
        "town": _random.choice(["Ayr", "Bath", "Cork"], N_ROWS),
        "pay": _pay,
        "band": np.where(_pay > 28, "high", "low"),
        "weight": (1 + _random.random(N_ROWS)).round(7) * (np.arange(N_ROWS) % 50 > 0),
        "home": [f"home{number}" for number in _random.integers(200, size=N_ROWS)],
    }
)
X = TABLE[["age", "email", "town"]]


def contents_of(path, left_out=()):
    """A model file's bytes, and its arrays."""
    with np.load(path) as members:
        arrays = [members[name] for name in members if name not in ("model.json", *left_out)]
        return members["model.json"] + b"".join(array.tobytes() for array in arrays), arrays


def leaks(contents, arrays):
    """The kinds of values that are found, as text or as doubles. Classes and groups would be a vector."""
    found = {
        "addresses": b"@example" in contents,
        "homes": any(h.encode() in contents for h in TABLE["home"]),
    }
    for name in "pay", "weight":
        values = TABLE[name][TABLE[name] > 0]
        forms = [form for x in values for form in (np.float64(x).tobytes(), f"{x:.6f}"[:-1].encode())]
        found[name] = any(form in contents for form in forms)
    sizes = {N_ROWS, np.count_nonzero(TABLE["weight"]), TABLE["home"].nunique()}
    found["a vector of rows"] = any(not sizes.isdisjoint(array.shape) for array in arrays)
    return [name for name, is_found in found.items() if is_found]
