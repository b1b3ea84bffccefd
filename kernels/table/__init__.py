"""A table's columns as ranks, and its checksum."""
