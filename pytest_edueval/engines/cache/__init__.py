"""The response cache: a folder for each model, and in it a SQLite file for each host."""
