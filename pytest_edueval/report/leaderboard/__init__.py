"""Several runs, and published scores, ranked in one table for each benchmark."""
