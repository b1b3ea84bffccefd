"""From `random_state` to the seeds of the trees."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state


def draw_seeds(random_state: Any, n_trees: int) -> list[int]:
    """A seed for each tree. Asking for more leaves the first ones as they were."""
    entropy = check_random_state(random_state).randint(2**63, dtype=np.int64)
    words = np.random.SeedSequence(int(entropy)).generate_state(n_trees, np.uint64)
    return (words >> np.uint64(1)).tolist()  # So that each fits an int64.
