"""Models that are served over HTTP, reached through their vendors' SDKs."""
