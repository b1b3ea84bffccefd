"""The search for the best cut of a node: keys in, best cut out. `state` has the glossary."""
