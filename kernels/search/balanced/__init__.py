"""The search of causal trees: squared error, among the cuts whose two sides each vary in their treatment."""
