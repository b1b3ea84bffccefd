"""Training from files, one model or many: what the commands `fit` and `batch` are made of.

Only `table`, `sheets` and `summary` import anything heavy as they load. So `--help` is instant, and a batch's
worker processes do their imports while the main one does its own.
"""
