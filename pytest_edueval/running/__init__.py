"""A run without pytest: options, then a manifest, item results, a ledger and a verdict."""
