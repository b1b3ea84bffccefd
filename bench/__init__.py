"""The benchmark runner behind `fastforest bench`. Nothing here is public."""

__all__: list[str] = []
