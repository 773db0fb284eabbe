"""Looking at the log of a command that is still running."""

import shutil
import tempfile
from pathlib import Path

from inspect_ai.log import read_eval_log, read_eval_log_sample_summaries
from inspect_ai.log._recorders.buffer import sample_buffer


def saved(path):
    """The log's header, and its samples as `inspect view` would show them."""
    waiting = sample_buffer(str(path)).get_samples()
    # Inspect reads a log's size and its bytes in two steps, and may replace the file in between.
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(shutil.copy(path, folder))
        header = read_eval_log(copy, header_only=True)
        samples = read_eval_log_sample_summaries(copy)
    return header, [*samples, *(waiting.samples if waiting else [])]
