"""Running a task through Inspect with scripted replies."""

import json

from inspect_ai import eval as run_eval
from inspect_ai.model import ModelOutput, ModelUsage, get_model

from support.needs import FIXTURES

LEXICAL = ["rougeL", "bleu", "rouge1", "rouge2"]


def oracle(name):
    text = (FIXTURES / "repsum" / name).read_text("utf-8")
    if name.endswith(".json"):
        return json.loads(text)
    return [json.loads(line) for line in text.split("\n") if line]


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def output(text, stop_reason="stop"):
    result = ModelOutput.from_content("scripted", text, stop_reason)
    result.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)
    return result


def scripted(reply, name="model"):
    """A model that answers `reply(prompt)`: a text, an output, or an error to raise."""

    def answer(messages, tools, tool_choice, config):
        result = reply(messages[-1].text)
        if isinstance(result, Exception):
            raise result
        return output(result) if isinstance(result, str) else result

    return get_model(f"mockllm/{name}", custom_outputs=answer, memoize=False)


def run(task, model, options=None, **task_args):
    options = {"log_realtime": False, **(options or {})}
    return run_eval(f"inspect_clinical/{task}", model=model, task_args=task_args, **options)[0]


def run_repsum(model, options=None, **task_args):
    return run(
        "mimic_repsum", model, options, **{"data": "sample", "metrics": LEXICAL, **task_args}
    )


def figures(log):
    assert log.results, log.error
    return {name: metric.value for name, metric in log.results.scores[0].metrics.items()}


def scores(log):
    return {sample.id: next(iter(sample.scores.values())) for sample in log.samples}
