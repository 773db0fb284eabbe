"""The `baseline/...` provider and the models behind it."""
