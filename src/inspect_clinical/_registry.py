"""Inspect's entry point. Every `inspect eval` imports it, so it loads no heavy library."""

from inspect_clinical.tasks.assemble import register
from inspect_clinical.tasks.index import TASKS

FUNCTIONS = {name: register(declaration) for name, declaration in TASKS.items()}
"""Each task's `@task` function."""
