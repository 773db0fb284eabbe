"""Running tasks by models, over Inspect's `eval_set`: choose, plan, then estimate or execute."""
