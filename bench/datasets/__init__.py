"""The tables that the suites measure on: read or generated, split, and stored for the engines."""
