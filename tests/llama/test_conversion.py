"""The converted model is the one that transformers loads."""

import pytest
from support.llama import REPOSITORY, STAND_IN
from support.needs import hub_model

pytestmark = pytest.mark.slow

# Weights of 8 bits move a logit a little, which can turn a near tie.
NEAR_TIE = 0.5


def test_the_servers_greedy_reply_is_that_of_transformers(llama):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    question = "Temp. 38.4 °C, SpO2 91%,\n\nand a cough since 12/03. What is pneumonia?"
    messages = [{"role": "user", "content": question}]
    folder = hub_model(STAND_IN if llama.has_stand_in else REPOSITORY)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    if llama.has_stand_in:
        # It has no template but the one that its conversion adds.
        tokenizer.chat_template = llama.request("/props").json()["chat_template"]
    text = llama.request("/apply-template", {"messages": messages}).json()["prompt"]
    prompt = llama.request("/tokenize", {"content": text, "add_special": True}).json()["tokens"]
    assert prompt == tokenizer.apply_chat_template(messages, add_generation_prompt=True).input_ids

    request = {"prompt": prompt, "temperature": 0, "n_predict": 32, "return_tokens": True}
    reply = llama.request("/completion", request).json()["tokens"]
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    with torch.inference_mode():
        logits = model(torch.tensor([prompt + reply])).logits[0, len(prompt) - 1 : -1]
    behind_best = logits.max(dim=1).values - logits[range(len(reply)), reply]
    assert len(reply) > 8
    assert behind_best.max() < NEAR_TIE
