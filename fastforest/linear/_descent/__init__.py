"""Elastic nets, solved by coordinate descent: for least squares, and for other likelihoods."""
