"""The likelihoods. A family turns the rows' scores into their losses, residuals and curvatures."""
