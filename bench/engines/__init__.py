"""One adapter for each library. To add a peer, write its adapter and list it in `PEERS`."""

from fastforest.bench.engines.base import Engine
from fastforest.bench.engines.boosters import DeepLightGBM, DeepXGBoost, LightGBM, XGBoost
from fastforest.bench.engines.onedal import OneDAL, OneDALAllBins
from fastforest.bench.engines.onnx_runtime import OnnxRuntime
from fastforest.bench.engines.ours import FastForest
from fastforest.bench.engines.ranger import Ranger
from fastforest.bench.engines.scikit_learn import ScikitLearn
from fastforest.bench.engines.yggdrasil import YDF

OURS = FastForest()
BASELINE = ScikitLearn()
PEERS: dict[str, Engine] = {
    peer.name: peer
    for peer in (
        BASELINE,
        OneDAL(),
        YDF(),
        Ranger(),
        OneDALAllBins(),
        OnnxRuntime(),
        LightGBM(),
        XGBoost(),
        DeepLightGBM(),
        DeepXGBoost(),
    )
}
