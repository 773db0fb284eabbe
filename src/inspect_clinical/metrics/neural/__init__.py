"""Text metrics that need a model, and so the `neural` extra."""
