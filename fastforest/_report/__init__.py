"""The page that `fastforest report` writes."""
