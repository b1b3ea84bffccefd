"""The processors that a wheel's kernels are compiled for, and which of them this machine can stand in for."""

from typing import NamedTuple


class Processor(NamedTuple):
    """As LLVM names it, and as NUMBA_CPU_NAME and NUMBA_CPU_FEATURES select it."""

    name: str
    features: str = ""


AVX2 = Processor("x86-64-v3")
AVX512 = Processor("x86-64-v4")
# The same instructions. Only the kernels that walk trees differ: see `node_reads.has_fast_gather`.
AVX512_FAST_GATHER = Processor("x86-64-v4", "+fast-gather")

_V2_FEATURES = {"cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3"}
_V3_FEATURES = _V2_FEATURES | {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"}
_V4_FEATURES = _V3_FEATURES | {"avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"}


def stand_ins(processor: Processor) -> list[Processor]:
    """The processors whose code serves on this one, best first.

    AVX2 code is not among them where there is AVX-512. The two pass vectors in different registers, and
    a kernel compiled here may share a helper's symbol with one from the wheel.
    """
    features = {feature[1:] for feature in processor.features.split(",") if feature.startswith("+")}
    if features >= _V4_FEATURES:
        return [AVX512_FAST_GATHER, AVX512] if "avx512fp16" in features else [AVX512]
    return [AVX2] if features >= _V3_FEATURES and "avx512f" not in features else []
