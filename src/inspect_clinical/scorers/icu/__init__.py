"""Scoring the ICU tasks, from replies or from a prediction file."""
