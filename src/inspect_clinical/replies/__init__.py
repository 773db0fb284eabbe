"""Reading an answer from a reply. Nothing here knows of Inspect.

A reader takes the model's `reply`, with any reasoning. `cut_short` says that the token cap ended
it, so only a finished, explicit answer counts, and a list only if it had ended.
"""
