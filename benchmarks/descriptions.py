"""Real sentence embeddings: all-MiniLM-L6-v2 over the one-line descriptions of Debian's packages.

They are made once, in a few minutes. That needs `apt-cache`, and onnxruntime, tokenizers 1 and huggingface_hub.
"""

import re
import subprocess

import numpy as np
import polars as pl
from inputs import saved

_MODEL = "Xenova/all-MiniLM-L6-v2"
_BATCH = 128


def embeddings():
    """Returns the name of a Parquet file with a description and a float32 unit vector for each package."""

    def make(_rng):
        listing = subprocess.run(["apt-cache", "dumpavail"], capture_output=True, text=True, check=True).stdout
        texts = re.findall(r"^Description(?:-en)?: (.*)", listing, re.MULTILINE)
        return pl.DataFrame({"description": texts, "embedding": _embedded(texts)})

    return saved("descriptions.parquet", make)


def _embedded(texts):
    """Returns the mean of each text's token vectors, normalised."""
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    model = InferenceSession(hf_hub_download(_MODEL, "onnx/model.onnx"))
    tokenizer = Tokenizer.from_file(hf_hub_download(_MODEL, "tokenizer.json")).compile()
    tokens = [encoding.ids for encoding in tokenizer.encode_batch(texts, padding=None)]
    lengths = np.array([len(ids) for ids in tokens])
    vectors = np.empty((len(texts), 384), np.float32)
    for length in np.unique(lengths):  # texts of one length need no padding
        same = np.flatnonzero(lengths == length)
        for rows in np.split(same, range(_BATCH, len(same), _BATCH)):
            ids = np.array([tokens[row] for row in rows])
            given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            vectors[rows] = model.run(None, given)[0].mean(axis=1)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
