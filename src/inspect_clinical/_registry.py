"""Inspect's entry point. Every `inspect eval` imports it, so it loads no heavy library."""
