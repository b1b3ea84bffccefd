"""What turns the pickles and model files of earlier releases into today's.

A field that an earlier version of a format lacks needs nothing here: its reader gives it a default.
Pickle finds a class by its old name, which `_trees`, `_model.tasks` and two lines in `inspection` keep alive.
"""
