"""Many models from one jobs file: what the command `batch` is made of.

No module here imports anything heavy as it loads. So the worker processes do their imports while the main
one does its own.
"""
