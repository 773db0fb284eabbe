"""Studies: design, plan, then estimate or execute; and scoring logs again."""
