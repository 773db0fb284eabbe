"""Inspect scorers and metrics: thin adapters over `replies` and `metrics`."""
