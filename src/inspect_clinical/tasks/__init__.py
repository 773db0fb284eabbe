"""The `@task` functions and their prompts."""
