"""Trees and forests: the thin layer between the intake and the kernels."""
