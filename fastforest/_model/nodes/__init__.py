"""A tree node by node: what its inner nodes would predict, the arrays of `tree_`, and its pruning."""
