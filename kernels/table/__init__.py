"""A table as ranks: how they are made, and how a node reads them."""
