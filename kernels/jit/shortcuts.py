"""Quicker ways to the same answers in Numba's front end. They stand in only while a kernel compiles."""

import contextlib
from collections.abc import Iterator
from typing import Any

from numba.core import ir, lowering, types

_type_call = types.BaseFunction.get_call_type
_literal_type = lowering._lit_or_omitted
_NO_CONSTANT = _literal_type(ir.UNDEFINED)
_typed_operators: dict[Any, Any] = {}


def _type_call_once(function: Any, context: Any, args: Any, keywords: Any) -> Any:
    """Numba tries every meaning of `+` at each use, in each round of inference and again to lower it."""
    if keywords or getattr(function.typing_key, "__module__", None) != "_operator":
        return _type_call(function, context, args, keywords)
    call = function, context, *args
    if call not in _typed_operators:
        signature = _type_call(function, context, args, keywords)
        _typed_operators[call] = signature, function.get_impl_key(signature)
    signature, implementation = _typed_operators[call]
    function._impl_keys[signature.args] = implementation  # Other code may have left its own there.
    return signature


def _operand_type(constant: Any) -> Any:
    """Numba words an error, and drops it, for each operand that is no constant."""
    return _NO_CONSTANT if constant is ir.UNDEFINED else _literal_type(constant)


def _variables_in(_: Any, value: Any) -> list[Any]:
    kind = type(value)
    if kind is ir.Var:
        return [value]
    if kind is dict or kind is list or kind is tuple:
        found = []
        for part in value.values() if kind is dict else value:
            if type(part) is ir.Var:
                found.append(part)
            elif type(part) not in _PLAIN:
                found += _variables_in(_, part)
        return found
    return _list_variables(_, value)


_list_variables = ir.Inst._rec_list_vars
_PLAIN = {ir.Loc, ir.Const, ir.Global, ir.Arg, ir.UndefinedType, str, int, type(None), type(len)}
_STAND_INS = [
    (types.BaseFunction, "get_call_type", _type_call_once),
    (lowering, "_lit_or_omitted", _operand_type),
    (ir.Inst, "_rec_list_vars", _variables_in),
]


@contextlib.contextmanager
def taken() -> Iterator[None]:
    """Only under Numba's compiler lock, which keeps other people's functions from meeting them."""
    with contextlib.ExitStack() as undo:
        for owner, name, stand_in in _STAND_INS:
            undo.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, stand_in)
        yield
