"""The stated limits. Input past one is refused before any work is done on it."""

MAX_ROWS = 10**9  # A tree has up to twice as many nodes, and numbers them in int32.
MAX_COLUMNS = 2**24
MAX_CLASSES = 10_000  # For each output.
MAX_LEVELS = 2**24  # Every level code is exact in float32.
MAX_TARGET = 1e150  # Its square is still finite.


def check_shape(shape: tuple[int, ...], owner: str) -> None:
    """Refuse an X that is not a table, is empty, or is too large."""
    if len(shape) != 2:
        raise ValueError(
            f"Expected a 2D table for X, got a {len(shape)}D array of shape {shape}. Reshape your data to "
            "(rows, columns): X.reshape(-1, 1) for one column, X.reshape(1, -1) for one row."
        )
    for size, limit, unit, noun in [
        (shape[1], MAX_COLUMNS, "feature(s)", "columns"),
        (shape[0], MAX_ROWS, "sample(s)", "rows"),
    ]:
        if size == 0:
            raise ValueError(f"X has 0 {unit} (shape={shape}) while a minimum of 1 is required by {owner}.")
        if size > limit:
            raise ValueError(f"X has {size:,} {noun}; the limit is {limit:,}.")
