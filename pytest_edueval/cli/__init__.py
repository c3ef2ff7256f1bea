"""The `edueval` command."""
