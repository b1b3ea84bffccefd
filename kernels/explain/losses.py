"""The losses by which the kernels here can score a row. A task names its own."""

SQUARED, ZERO_ONE = range(2)
