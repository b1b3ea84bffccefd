"""`save` and `load`."""

import os
import struct
import zipfile
from typing import Any, BinaryIO

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fastforest._migrations.parameters import former_defaults
from fastforest._plumbing.files import MODEL, atomic_write
from fastforest._plumbing.warnings import warn
from fastforest._storage import state
from fastforest._storage.checks import entry, require
from fastforest._storage.container import Container, write_container
from fastforest._storage.values import NotPlainError, decode, encode

# What zipfile, json and NumPy raise for contents that make no sense. A bad offset is an OSError.
_DAMAGE = (
    zipfile.BadZipFile,
    struct.error,
    EOFError,
    OSError,
    OverflowError,
    RuntimeError,
    TypeError,
    ValueError,
)


def save(estimator: Any, path: str | os.PathLike[str], training_rows: bool) -> None:
    check_is_fitted(estimator)
    kind, name = state.kind_of(estimator), type(estimator).__name__
    if kind is None or type(estimator) is not state.class_of(kind):
        raise TypeError(
            f"A model file holds no code, so it cannot bring back the subclass {name}. Pickle it."
        )
    family = state.family_of(kind)
    if training_rows:
        family.check_has_rows(estimator)
    arrays: dict[str, Any] = {}
    try:
        family.check(estimator, kind)  # Or the file could not be opened.
        saved = estimator if training_rows else family.shareable(estimator, kind)
        fitted = encode(family.describe(saved, kind), "fitted", arrays)
    except NotPlainError as error:
        raise TypeError(f"This {name} cannot be saved: {error}. Use text or numbers, or pickle it.") from None
    except ValueError as error:
        raise ValueError(f"This {name} cannot be saved, as it was changed after its fit: {error}") from None
    parameters = _encode_parameters(estimator, kind, arrays)
    with atomic_write(path, MODEL) as file:
        write_container(file, state.heading(kind) | {"parameters": parameters, "fitted": fitted}, arrays)


def _encode_parameters(estimator: Any, kind: str, arrays: dict[str, Any]) -> dict[str, Any]:
    encoded, stand_ins = {}, state.defaults_of(kind) | {"oob_score": True}
    for name, value in estimator.get_params(deep=False).items():
        own: dict[str, Any] = {}
        try:
            encoded[name] = encode(_plain_collection(value), f"parameters/{name}", own)
            arrays |= own
        except NotPlainError:
            encoded[name] = encode(stand_ins[name], f"parameters/{name}", arrays)
            warn(
                f"{name} holds a {type(value).__name__} that is not plain data, so the file has "
                f"{name}={stand_ins[name]!r} instead. That matters only if the loaded model is fitted again."
            )
    return encoded


def _plain_collection(value: Any) -> Any:
    """Make plain a collection such as `frame.columns[:3]`, or a range of degrees."""
    if isinstance(value, range | set | frozenset):
        return list(value)
    is_vector = hasattr(value, "__array__") and len(getattr(value, "shape", ())) == 1
    return np.asarray(value) if is_vector else value


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model that an estimator's `save` wrote, in this or any earlier release.

    No code in the file is run, and all of it is checked before use.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    The fitted estimator.

    Raises
    ------
    ValueError
        If the file is not a model, is damaged, or is of a later format.
    """
    with open(os.fspath(path), "rb") as file:
        try:
            return _read(file)
        except state.NewerFormatError as error:
            raise ValueError(f"{os.fspath(path)}: {error}") from None
        except _DAMAGE as error:
            reason = str(error).rstrip(".") or "it is cut short"
            raise ValueError(f"{os.fspath(path)} is not a valid fastforest model: {reason}.") from error


def _read(file: BinaryIO) -> Any:
    start = file.read(2)
    require(not start.startswith(b"\x80"), "it is a pickle, which only the pickle module should open")
    require(start == b"PK", "it does not start as one" if start else "it is empty")
    require(zipfile.is_zipfile(file), "it is cut short, or its end is damaged")
    container = Container(file)
    document = container.document()
    state.check_version(document)
    kind = entry(document, "estimator", str)
    known = state.defaults_of(kind)
    parameters = entry(document, "parameters", dict)
    for name in parameters:
        require(name in known, f"{kind} has no parameter {name!r:.60}")
    estimator_class = state.class_of(kind)
    estimator = estimator_class(**former_defaults(estimator_class) | decode(parameters, container.array))
    family = state.family_of(kind)
    family.restore(estimator, kind, decode(entry(document, "fitted", dict), container.array))
    family.check(estimator, kind)
    return estimator
