"""AutoForest: a few forests and an additive model, blended by their honest predictions.

A training row's *honest* prediction comes from a model that saw neither it nor its *unit*: its group, or its
copies.
"""
