"""Reading an answer from a reply. Nothing here knows of Inspect.

Each reader has a table of rules, which it tries in order. The first reads the format that the
prompt asked for, and is final when it parses. The others are named fallbacks. A `Reading` records
the rule that gave it.

A reader takes a `reply` without its reasoning (`reasoning.py`) and without any case that the model
went on to invent (`run_on.py`). `cut_short` says that the token cap ended it, so only a finished,
explicit answer counts, and a list only if it had ended.
"""
