"""Running under pytest-xdist: workers solve and assert, and the controller scores and gates."""
