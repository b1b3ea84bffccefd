"""Tick labels that read 2,500,000, where Matplotlib would put 2.5 and a factor in a corner."""

from typing import Any

import numpy as np
from matplotlib.ticker import ScalarFormatter


class WholeNumbers(ScalarFormatter):
    def __call__(self, x: float, pos: Any = None) -> str:
        return self.fix_minus(f"{x + 0.0:,.0f}") if self._is_large() else super().__call__(x, pos)

    def get_offset(self) -> str:
        return "" if self._is_large() else super().get_offset()

    def set_locs(self, locs: Any) -> None:
        super().set_locs(locs)
        self._ticks = np.asarray(locs, np.float64)

    def _is_large(self) -> bool:
        """Tell whether the ticks are whole, and too large to be years."""
        ticks = getattr(self, "_ticks", np.empty(0))
        return bool(1e4 <= np.abs(ticks).max(initial=0) < 1e15 and (ticks % 1 == 0).all())
