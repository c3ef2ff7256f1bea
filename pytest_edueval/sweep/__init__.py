"""Scoring many checkpoints, each by a pytest process of its own."""
