"""Psychometric models, strategies and item banks."""
