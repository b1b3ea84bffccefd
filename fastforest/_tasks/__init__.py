"""Each `Task`, with all that is particular to it. The layers below this one know only the interface."""
