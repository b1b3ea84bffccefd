"""From a plan to grown trees: in threads, on disk, in processes or on a cluster."""
