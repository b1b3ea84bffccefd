"""Training from files, one model or many: what the commands `fit` and `batch` are made of.

Only `table`, `sheets` and `summary` import anything heavy as they load, so that `--help` is instant and a
batch's workers can start while its own process is still importing.
"""
