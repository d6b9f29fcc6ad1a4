"""Weights on disk, in half precision."""

import json

import paddle


def save(path, weights):
    halves = {name: [paddle.to_float16(v) for v in values] for name, values in weights.items()}
    path.write_text(json.dumps({"format": 1, "weights": halves}))


def load(path):
    stored = json.loads(path.read_text())
    if stored["format"] != 1:
        raise ValueError(f"unknown checkpoint format {stored['format']}")
    return stored["weights"]
