"""Compiled kernels on disk: those that came in the wheel, and those that this machine compiled."""
