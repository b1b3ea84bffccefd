"""Links: calls from one kernel to another by address, so that each compiles and is cached alone.

A struct's field annotated as `Callable[[int], bool]` takes a `@kernel` method bound to its own struct, or
`never_called`. The caller is compiled against the annotation only. A call costs a few
nanoseconds, so links serve once for each node or column; what runs for each row is a method.
"""

import functools
from typing import Any, get_args

from numba.core import cgutils, types
from numba.core.typing.templates import signature
from numba.extending import lower_builtin, models, register_model


def never_called(*_: Any) -> Any:
    """Stand in for a link that a fit does not need."""


_KINDS = {int: types.int64, float: types.float64, bool: types.boolean, None: types.none}


class LinkType(types.Callable):
    def __init__(self, arguments: tuple[Any, ...], result: Any) -> None:
        self.arguments, self.result = arguments, result
        super().__init__(f"Link({', '.join(map(str, arguments))} -> {result})")

    @staticmethod
    @functools.cache
    def of(annotation: Any) -> "LinkType":
        arguments, result = get_args(annotation)
        return LinkType(tuple(_KINDS[argument] for argument in arguments), _KINDS[result])

    def get_call_type(self, *_: Any) -> Any:
        return signature(self.result, *self.arguments, recvr=self)

    def get_call_signatures(self) -> Any:
        return [self.get_call_type()], False

    def get_impl_key(self, _: Any) -> Any:
        return LinkType


@register_model(LinkType)
class _LinkModel(models.StructModel):
    def __init__(self, manager: Any, link: LinkType) -> None:
        super().__init__(manager, link, [("function", types.voidptr), ("struct", types.voidptr)])


@lower_builtin(LinkType, LinkType, types.VarArg(types.Any))
def _call(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    link, convention = sig.args[0], context.call_conv
    kinds = [types.voidptr, *link.arguments]
    function, struct = cgutils.unpack_tuple(builder, args[0])
    callee = builder.bitcast(function, convention.get_function_type(link.result, kinds).as_pointer())
    status, result = convention.call_function(builder, callee, link.result, kinds, [struct, *args[1:]])
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return result


def link_words(method: Any, link: LinkType) -> tuple[int, ...]:
    """Get the addresses of a bound method's code and struct. The method is compiled, or loaded, now."""
    if method is never_called:
        return 0, 0
    struct = method.__self__
    return _code_address(method.__func__, struct._numba_type_, link), struct.address


@functools.cache
def _code_address(function: Any, struct: Any, link: LinkType) -> int:
    kinds = (struct, *link.arguments)
    function.compile(kinds)
    compiled = function.overloads[kinds]
    returned = types.unliteral(compiled.signature.return_type)
    assert returned == link.result, f"{function.__qualname__} returns {returned}, not {link.result}"
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
