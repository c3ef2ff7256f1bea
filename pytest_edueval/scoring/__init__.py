"""Answer extraction and item metrics, as pure functions."""
