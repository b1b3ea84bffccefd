"""Looking inside a fitted forest."""

__all__: list[str] = []
