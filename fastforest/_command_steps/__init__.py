"""From a file to a fitted model, and back to a file: what `fit`, `predict` and `batch` share.

`source`, `models` and `cluster` import nothing heavy as they load, so that `--help` is instant.
"""
