"""A sentence-embedding model in ONNX form. Importing this needs the `semantic` extra."""

import os
from collections.abc import Sequence
from pathlib import Path

# Both libraries report to their makers unless these are set before they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, Truncation

from stepwell.search import DEFAULT_MODEL, DEFAULT_MODEL_REVISION
from stepwell.search.keywords import Numbers

# Builds that report through Windows' own tracing do not read the variable.
onnxruntime.disable_telemetry_events()

_TOKENS = 256
# A token is a few letters long, so no more of a text than this is ever read.
_CHARACTERS = 16 * _TOKENS


class Model:
    """A loaded model with its tokenizer. Any thread may use it."""

    def __init__(self, tokenizer: Path, weights: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(tokenizer)).compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(str(weights), options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        self.multilingual = self._ids("đề xuất") != self._ids("đe xuat")
        """Whether the tokenizer keeps accents, which an English model's drops."""
        self.embed("A model that cannot be run fails here, and not in a search.")

    def embed(self, text: str) -> Numbers:
        """Returns the mean of the vectors of a text's tokens, at unit length."""
        ids = np.array([self._ids(text)], np.int64)
        feeds = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        tokens = self._session.run(None, {name: feeds[name] for name in self._inputs})[0][0]
        vector: Numbers = tokens.mean(axis=0)
        return vector / np.linalg.norm(vector)

    def _ids(self, text: str) -> Sequence[int]:
        return self._tokenizer.encode(text[:_CHARACTERS], padding=None, truncation=Truncation(_TOKENS)).ids


def fetch(source: str) -> tuple[Path, Path]:
    """Returns the paths of the tokenizer and the weights, which it downloads unless `source` is a folder."""
    folder = Path(source).expanduser()
    if not folder.is_dir():
        revision = DEFAULT_MODEL_REVISION if source == DEFAULT_MODEL else None
        tokenizer = hf_hub_download(source, "tokenizer.json", revision=revision)
        return Path(tokenizer), Path(hf_hub_download(source, "onnx/model.onnx", revision=revision))
    beside = folder / "model.onnx"
    return folder / "tokenizer.json", beside if beside.is_file() else folder / "onnx" / "model.onnx"
