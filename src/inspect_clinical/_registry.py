"""Inspect's entry point. Every `inspect eval` imports it, so it loads no heavy library."""

import inspect_clinical.baselines.provider
import inspect_clinical.tasks.repsum
import inspect_clinical.tasks.repsum_perplexity  # noqa: F401
