"""Running tasks by models: choose, plan, then estimate or execute; and scoring logs again."""
