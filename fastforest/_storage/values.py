"""Plain data as JSON. What JSON lacks is an object with one key that starts with "$"."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fastforest._storage.checks import require
from fastforest._storage.container import PLAIN_DTYPE, Pieces

_NAME = re.compile(r"[a-z][a-z0-9_]{0,60}")  # Safe as part of a member's name, even when unzipped.


class NotPlainError(TypeError):
    """A value that only code could bring back."""


def encode(value: Any, place: str, arrays: dict[str, Any]) -> Any:
    """The JSON for a value. Its arrays are added to `arrays`, under names that start with `place`."""
    if isinstance(value, np.generic):
        if value.dtype.kind in "mM" or isinstance(value, np.longdouble):
            return {"$scalar": _encode_array(np.array([value]), place, arrays)}
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, bytes):
        return {"$bytes": value.hex()}
    if isinstance(value, np.ndarray | Pieces):
        return _encode_array(value, place, arrays)
    if isinstance(value, list | tuple):
        items = [encode(item, f"{place}/{index}", arrays) for index, item in enumerate(value)]
        return items if isinstance(value, list) else {"$tuple": items}
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and _NAME.fullmatch(key) for key in value):
            return {key: encode(item, f"{place}/{key}", arrays) for key, item in value.items()}
        return {"$dict": encode([list(pair) for pair in value.items()], place, arrays)}
    raise NotPlainError(f"{value!r:.80} is a {type(value).__name__}, which is not plain data")


def _encode_array(array: np.ndarray | Pieces, place: str, arrays: dict[str, Any]) -> Any:
    if isinstance(array, np.ndarray):
        if array.ndim == 1 and array.dtype.kind in "OT":
            return {"$objects": encode(array.tolist(), place, arrays)}
        if array.ndim == 1 and array.dtype.itemsize > 8 and array.dtype.kind == "f":
            return {"$longdouble": [str(number) for number in array]}  # Its bytes differ between machines.
        array = np.asarray(array, array.dtype.newbyteorder("<") if not array.dtype.isnative else None)
    if not re.fullmatch(PLAIN_DTYPE, array.dtype.str) or len(array.shape) > 4:
        raise NotPlainError(f"an array of {array.dtype} with shape {array.shape} is not plain data")
    arrays[f"{place}.npy"] = array
    return {"$array": f"{place}.npy"}


_DECODERS: dict[str, tuple[type, Callable[[Any], Any]]] = {
    "$float": (str, float),
    "$bytes": (str, bytes.fromhex),
    "$tuple": (list, tuple),
    "$dict": (list, dict),
    "$objects": (list, lambda items: np.fromiter(items, object, len(items))),
    "$longdouble": (
        list,
        lambda items: np.array([np.longdouble(str(item)) for item in items], np.longdouble),
    ),
    "$scalar": (np.ndarray, lambda array: array.reshape(1)[0]),
}


def decode(value: Any, read_array: Callable[[str], np.ndarray]) -> Any:
    """The inverse of `encode`."""
    if isinstance(value, list):
        return [decode(item, read_array) if isinstance(item, list | dict) else item for item in value]
    if not isinstance(value, dict):
        return value
    items = {key: decode(item, read_array) for key, item in value.items()}
    tag = next((key for key in items if key.startswith("$")), None)
    if tag is None:
        return items
    content_type, build = (str, read_array) if tag == "$array" else _DECODERS.get(tag, (None, None))
    if build is None or content_type is None:
        raise ValueError(f"it has a value of the unknown type {tag!r:.40}")
    require(len(items) == 1 and isinstance(items[tag], content_type), f"a {tag} value is malformed")
    return build(items[tag])
