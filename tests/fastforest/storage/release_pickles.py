"""Pickles of everything that a release hands to a user.

Under each release, `write` made versionN/everything.pickle.gz.
"""

import gzip
import pickle

import fastforest as ff
from fastforest import inspection
from tests.fastforest.storage import specimens

PATH = specimens.HERE / "version1" / "everything.pickle.gz"
NAMES = sorted(path.stem for path in PATH.parent.glob("*.ff"))


class KeepsAttributes:
    """A user's subclass that pickles its attributes as they are."""

    def __getstate__(self):
        return dict(vars(self))


class OwnPrunedTree(KeepsAttributes, ff.PrunedTreeClassifier):
    pass


class OwnClassifier(KeepsAttributes, ff.ExtraTreesClassifier):
    pass


class OwnRegressor(KeepsAttributes, ff.BaggedTreesRegressor):
    pass


SUBCLASSES = OwnPrunedTree, OwnClassifier, OwnRegressor


def saved(name, folder=PATH.parent):
    return ff.load(folder / f"{name}.ff")


def everything(folder=PATH.parent):
    found = {path.stem: ff.load(path) for path in sorted(folder.glob("*.ff"))}
    for subclass in SUBCLASSES:
        found[subclass.__name__] = object.__new__(subclass)
        vars(found[subclass.__name__]).update(vars(saved(subclass.__bases__[1].__name__, folder)))
    forest, table = saved("RandomForestClassifier", folder), specimens.training("RandomForestClassifier")
    neighbors = inspection.ForestNeighbors(forest).fit(**table)
    return found | {
        "tree_": saved("DecisionTreeRegressor", folder).tree_,
        "neighbors": neighbors,
        "nearest": neighbors.kneighbors(table["X"]),
        "importances": inspection.oob_importance(forest, **table),
        "shapley": inspection.shap_values(forest, table["X"][:3]),
        "selection": inspection.select_features(forest, **table, n_rounds=1),
        "correlation": inspection.tree_correlation(forest, **table, n_resamples=1),
        "tuning": inspection.tune_oob(forest, **table, grid={"max_depth": [2]}),
    }


def write(folder):
    if not (path := folder / PATH.name).exists():
        path.write_bytes(gzip.compress(pickle.dumps(everything(folder), protocol=4), mtime=0))
