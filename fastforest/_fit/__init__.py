"""From a checked training set to the plan that all its trees share."""
