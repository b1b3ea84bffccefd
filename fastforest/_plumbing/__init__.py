"""Threads, memory, files and warnings. Nothing here knows of tables or models."""
