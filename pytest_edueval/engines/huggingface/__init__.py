"""The `hf` engine. `engine` and `settings` are all that loads before the model does."""
