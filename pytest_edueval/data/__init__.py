"""Readers for files, and downloads."""
