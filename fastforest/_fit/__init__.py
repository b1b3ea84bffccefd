"""From a checked training set to grown trees."""
