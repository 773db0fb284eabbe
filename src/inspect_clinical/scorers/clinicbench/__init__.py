"""Scoring ClinicBench: one reply's statistics, and the figures made from stored ones."""
