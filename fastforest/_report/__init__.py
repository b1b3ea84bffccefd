"""The page that `fastforest.report` and the command `report` make."""
