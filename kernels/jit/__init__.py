"""All that touches Numba's or LLVM's internals: the compile policy, pointers and vectors."""
