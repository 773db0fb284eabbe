"""Converts distilgpt2 to GGUF, for the tests of llama-server where SmolLM2 cannot be downloaded.

Usage: stand_in.py OUTPUT. The result serves to exercise a server, and for nothing else.
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from safetensors.numpy import load_file
from to_gguf import add_tokenizer, download, writing

# GPT-2's 1,024 positions are too few for a phenotyping prompt and its reply. So the first 512 are
# kept and the rest used three times each, but for the last few, at which it would end the text.
POSITIONS = [*range(512), *np.repeat(range(512, 1000), 3)]
# Without the opening quote, a reply is often nothing but blank lines.
TEMPLATE = (
    "{% for message in messages %}{{ message.role }}: {{ message.content }}\n{% endfor %}"
    '{% if add_generation_prompt %}assistant: "{% endif %}'
)


def add_architecture(writer: gguf.GGUFWriter, config: dict) -> None:
    """Describe the network's shape."""
    writer.add_context_length(len(POSITIONS))
    writer.add_embedding_length(config["n_embd"])
    writer.add_feed_forward_length(4 * config["n_embd"])
    writer.add_block_count(config["n_layer"])
    writer.add_head_count(config["n_head"])
    writer.add_layer_norm_eps(config["layer_norm_epsilon"])


def add_weights(writer: gguf.GGUFWriter, folder: Path, config: dict) -> None:
    """Copy the weights, with the matrices in 8 bits."""
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GPT2, config["n_layer"])
    for name, weights in load_file(folder / "model.safetensors").items():
        if name.endswith(".attn.bias"):
            # The causal mask, which llama.cpp makes itself.
            continue
        kind = gguf.GGMLQuantizationType["Q8_0" if weights.ndim == 2 else "F32"]
        if name.endswith("wpe.weight"):
            weights = weights[POSITIONS]
            kind = gguf.GGMLQuantizationType.F32
        elif name.endswith(("c_attn.weight", "c_proj.weight", "c_fc.weight")):
            # GPT-2 stores a layer's matrix with its inputs as the rows.
            weights = weights.T
        target = names.get_name(name, try_suffixes=[".weight", ".bias"])
        writer.add_tensor(target, gguf.quantize(weights, kind), raw_dtype=kind)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)


def convert(folder: Path, output: Path) -> None:
    """Convert the GPT-2 in `folder`."""
    config = json.loads((folder / "config.json").read_text("utf-8"))
    with writing(output, "gpt2") as writer:
        add_architecture(writer, config)
        add_tokenizer(writer, folder, "gpt-2")
        writer.add_chat_template(TEMPLATE)
        add_weights(writer, folder, config)


if __name__ == "__main__":
    (output,) = sys.argv[1:]
    convert(download("distilbert/distilgpt2"), Path(output))
