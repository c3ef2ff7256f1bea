"""Aggregation, intervals, gates and saved runs."""
