"""Replies with log-probabilities, and the same risk from a model's own forward pass."""

import math

from support.chat import chat


def with_listed(listed, text=None, finish="stop"):
    """A one-token reply, which is the first of those that are listed with their probabilities."""
    tokens = [{"token": x, "logprob": math.log(p), "bytes": None} for x, p in listed.items()]
    content = [tokens[0] | {"top_logprobs": tokens}]
    return chat(text or tokens[0]["token"], finish, 1, logprobs={"content": content})


def forward_risk(network, tokenizer, text, listed=None):
    """Over every spelling in the vocabulary, or over those among the `listed` likeliest tokens."""
    import torch

    ids = tokenizer(text, add_special_tokens=False, return_tensors="pt")["input_ids"]
    with torch.no_grad():
        shares = network(ids).logits[0, -1].double().softmax(0)
    sums = {"yes": 0.0, "no": 0.0}
    for token in shares.topk(listed or len(tokenizer)).indices.tolist():
        if (word := tokenizer.decode([token]).strip(" .,_(\"'").lower()) in sums:
            sums[word] += shares[token].item()
    return sums["yes"] / (sums["yes"] + sums["no"])
