"""Parameters and scikit-learn's protocol, and one view of any fitted estimator."""
