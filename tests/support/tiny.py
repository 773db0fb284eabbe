"""Tiny models with random weights, which run the real loading and scoring code."""

import json
import string

import torch
import transformers

_CHARACTERS = string.ascii_lowercase + string.digits + string.punctuation
VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *_CHARACTERS]
VOCABULARY += [f"##{character}" for character in _CHARACTERS]


def bert(folder, architecture=None):
    folder.mkdir(parents=True, exist_ok=True)
    config = transformers.BertConfig(
        vocab_size=len(VOCABULARY),
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=32,
        num_labels=1,
        initializer_range=0.5,
    )
    torch.manual_seed(0)
    (architecture(config) if architecture else config).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY))
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "BertTokenizer"}')
    return folder


def radgraph(root):
    from radgraph.allennlp.data import Vocabulary
    from radgraph.allennlp.modules.text_field_embedders import BasicTextFieldEmbedder
    from radgraph.allennlp.modules.token_embedders import PretrainedTransformerMismatchedEmbedder
    from radgraph.dygie.models.dygie import DyGIE

    from inspect_clinical.metrics.neural.f1_radgraph import restore_tokenizer_methods

    restore_tokenizer_methods()
    encoder = {"model_name": str(bert(root / "tiny-bert")), "max_length": 512}
    vocabulary = root / "radgraph-xl" / "vocabulary"
    vocabulary.mkdir(parents=True)
    for name, entries in {
        "non_padded_namespaces": ["*labels", "*tags"],
        "radgraph-xl__ner_labels": ["", "Observation::definitely present", "Anatomy::uncertain"],
        "radgraph-xl__relation_labels": ["modify", "located_at", "suggestive_of"],
    }.items():
        (vocabulary / f"{name}.txt").write_text("\n".join(entries) + "\n")
    settings = {
        "feature_size": 4,
        "max_span_width": 2,
        "target_task": "relation",
        "feedforward_params": {"num_layers": 1, "hidden_dims": 8, "dropout": 0.0},
        "loss_weights": {"ner": 1, "relation": 1, "coref": 0, "events": 0},
        "modules": {
            "ner": {},
            "relation": {"spans_per_word": 0.5},
            "coref": {"spans_per_word": 0.3, "max_antecedents": 10, "coref_prop": 0},
            "events": {
                "trigger_spans_per_word": 0.3,
                "argument_spans_per_word": 0.8,
                "loss_weights": {"trigger": 0.2, "arguments": 1.0},
            },
        },
    }
    config = {
        "dataset_reader": {"max_span_width": 2, "token_indexers": {"bert": encoder}},
        "model": {
            "type": "dygie",
            "embedder": {"token_embedders": {"bert": encoder}},
            "initializer": {},
            "module_initializer": {},
            **settings,
        },
    }
    (root / "radgraph-xl" / "config.json").write_text(json.dumps(config))
    torch.manual_seed(0)
    embedder = BasicTextFieldEmbedder({"bert": PretrainedTransformerMismatchedEmbedder(**encoder)})
    model = DyGIE(vocab=Vocabulary.from_files(str(vocabulary)), embedder=embedder, **settings)
    torch.save(model.state_dict(), root / "radgraph-xl" / "weights.th")
    return root
