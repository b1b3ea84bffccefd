"""Out-of-bag predictions, and the calibration and early stopping that rest on them."""
