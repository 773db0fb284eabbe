"""Finding and fetching the weights of the neural metrics."""

import json
import shutil
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from inspect_clinical._files import digest, file_sha256, locked, write_errors
from inspect_clinical._messages import MissingDataError, notice
from inspect_clinical.data.hub import hub_errors, refuse_offline
from inspect_clinical.data.sources import source_folders

_SMALL_FILES = ["*.json", "*.txt", "*.model"]
_WEIGHT_FILES = ("*.safetensors", "pytorch_model*.bin", "radgraph-xl/weights.th")


@dataclass(frozen=True)
class Weights:
    """A metric's model on the Hub."""

    name: str  # Its name for `fetch`, and its folder in the data folder.
    repository: str
    revision: str | None = None
    sha256: str | None = None  # The checksum of its weights, where we have seen them.


BERT_SCORE = Weights(
    "bert_score",
    "FacebookAI/roberta-large",
    "722cf37b1afa9454edce342e7895e588b6ff1d59",
    "047c85f0b96269cd62e6f732644f067004eebd95af5b5d35965ae2528f13bf38",
)
BLEURT = Weights("bleurt", "Elron/bleurt-base-512")
RADGRAPH = Weights("radgraph", "StanfordAIMI/RRG_scorers")
WEIGHTS = {weights.name: weights for weights in (BERT_SCORE, BLEURT, RADGRAPH)}


def weight_files(folder: Path) -> list[Path]:
    """The files that a model would load from a folder."""
    return next(filter(None, (sorted(folder.glob(pattern)) for pattern in _WEIGHT_FILES)), [])


def find_weights(weights: Weights) -> Path | None:
    """Look in the data folder, then in the caches. This opens no connection."""
    from huggingface_hub import try_to_load_from_cache

    folders = source_folders(weights.name)
    if weights == RADGRAPH:
        folders.append(user_cache_path("radgraph") / "0.1.18")
    config = try_to_load_from_cache(weights.repository, "config.json", revision=weights.revision)
    if isinstance(config, str):
        folders.append(Path(config).parent)
    return next(filter(weight_files, folders), None)


def describe(weights: Weights, folder: Path, chosen: bool) -> str:
    """A model's name and checksum for the log. It never holds a path."""
    sums = [file_sha256(path) for path in weight_files(folder)]
    checksum = sums[0] if len(sums) == 1 else digest(sums)
    official = checksum == weights.sha256 if weights.sha256 else not chosen
    return f"{weights.repository if official else 'another model'} (weights {checksum[:12]})"


def fetch_weights(weights: Weights, root: Path | None = None) -> Path:
    """Download into `root/<name>`, or into the caches."""
    refuse_offline(weights.repository)
    notice(f"Fetching {weights.repository}.")
    if weights != RADGRAPH and root is None:
        return _snapshot(weights.repository, weights.revision, None)
    folder = root / weights.name if root else source_folders(weights.name)[-1]
    with locked(folder), write_errors(folder):
        if not weight_files(folder):
            with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
                made = Path(scratch) / weights.name
                if weights == RADGRAPH:
                    _unpack_radgraph(made)
                else:
                    _snapshot(weights.repository, weights.revision, made)
                made.replace(folder)
    return folder


def _snapshot(
    repository: str, revision: str | None, folder: Path | None, *, bare: bool = False
) -> Path:
    from huggingface_hub import snapshot_download

    # Most repositories hold the same weights in several formats, and one is enough.
    for pattern in _WEIGHT_FILES[:2]:
        with hub_errors(repository):
            found = snapshot_download(
                repository,
                revision=revision,
                local_dir=folder,
                allow_patterns=_SMALL_FILES if bare else [*_SMALL_FILES, pattern],
                ignore_patterns=["*/*"],
            )
        if bare or weight_files(Path(found)):
            return Path(found)
    raise MissingDataError(f"{repository} holds no PyTorch weights.")


def _unpack_radgraph(folder: Path) -> None:
    from huggingface_hub import hf_hub_download

    with hub_errors(RADGRAPH.repository):
        packed = hf_hub_download(RADGRAPH.repository, "radgraph-xl.tar.gz", local_dir=folder.parent)
        _unpack(Path(packed), folder / "radgraph-xl")
    _snapshot(radgraph_encoder(folder), None, folder / "encoder", bare=True)


def _unpack(packed: Path, folder: Path) -> None:
    """Copy an archive's files into a folder. A link within the archive becomes a copy too."""
    # `extractall` is safe only with `filter=`, which Python lacks before 3.11.4.
    folder = folder.resolve()
    with tarfile.open(packed) as archive:
        for member in archive:
            target = (folder / member.name).resolve()
            if not target.is_relative_to(folder):
                raise tarfile.TarError(f"{member.name} lies outside the archive's folder")
            if content := archive.extractfile(member):
                target.parent.mkdir(parents=True, exist_ok=True)
                with content, target.open("wb") as file:
                    shutil.copyfileobj(content, file)


def radgraph_encoder(folder: Path) -> str:
    """The encoder whose tokenizer and configuration RadGraph reads; it needs no weights."""
    config = json.loads((folder / "radgraph-xl" / "config.json").read_text("utf-8"))
    return str(config["dataset_reader"]["token_indexers"]["bert"]["model_name"])


@contextmanager
def radgraph_root(folder: Path) -> Iterator[Path]:
    """A view of RadGraph's folder whose encoder is a local one, so loading opens no connection."""
    from huggingface_hub import try_to_load_from_cache

    name = radgraph_encoder(folder)
    if (folder / "encoder").is_dir():
        encoder = folder / "encoder"
    elif Path(name).is_dir():
        encoder = Path(name)
    elif isinstance(cached := try_to_load_from_cache(name, "config.json"), str):
        encoder = Path(cached).parent
    else:
        raise MissingDataError(f"{folder}/encoder lacks the tokenizer and config.json of {name}")
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch) / "radgraph-xl"
        model.mkdir()
        for part, copy in (("vocabulary", shutil.copytree), ("weights.th", shutil.copyfile)):
            original = (folder / "radgraph-xl" / part).resolve()
            try:
                (model / part).symlink_to(original, target_is_directory=original.is_dir())
            except OSError:  # On Windows, a link needs a privilege that most users lack.
                copy(original, model / part)
        config = json.loads((folder / "radgraph-xl" / "config.json").read_text("utf-8"))
        config["dataset_reader"]["token_indexers"]["bert"]["model_name"] = str(encoder)
        config["model"]["embedder"]["token_embedders"]["bert"]["model_name"] = str(encoder)
        (model / "config.json").write_text(json.dumps(config), "utf-8")
        yield Path(scratch)
