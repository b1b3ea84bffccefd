"""Tables that are read and ranked once, into a file."""
