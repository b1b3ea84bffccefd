"""Parameters and scikit-learn's protocol."""
