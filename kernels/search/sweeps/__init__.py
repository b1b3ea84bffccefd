"""The searches that sort a whole slot and sweep it, where buckets give no bound."""
