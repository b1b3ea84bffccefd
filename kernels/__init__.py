"""Compiled code: arrays in, arrays out. Private; nothing here checks its input."""
