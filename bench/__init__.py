"""The benchmark runner behind `fastforest bench`. Nothing here is public."""
