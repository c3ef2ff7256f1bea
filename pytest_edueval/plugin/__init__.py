"""The pytest side. `entry` is all that loads in a run without benchmarks."""
