"""Kaldi's diagonal GMM, such as a recipe's final.dubm: read as text or binary, written as text."""

from pathlib import Path
from typing import BinaryIO

import numpy as np

from ...cluster.errors import InputError
from ...kernels.states import States
from .files import FormatError, finite, opened
from .kaldi_values import read_binary_mark, read_token, read_value, text_value
from .output import created

OTHER_MODELS = {
    "<FullGMM>": "has full covariances; make it diagonal with Kaldi's fgmm-global-to-gmm",
    "<TransitionModel>": "is an acoustic model; make one GMM of it with Kaldi's init-ubm",
}


def read_gmm(path: str) -> States:
    with opened(path) as file, np.errstate(all="ignore"):
        weights, scaled_means, precisions = _read_parts(file)
        shape = precisions.shape
        if len(shape) != 2 or scaled_means.shape != shape or weights.shape != shape[:1]:
            raise FormatError("is damaged: its weights, means and variances differ in size")
        if not (precisions.size and (precisions > 0).all() and (weights > 0).all()):
            raise FormatError("is damaged: its weights and variances are not all above 0")
        if abs(weights.sum() - 1) > 0.01:
            raise FormatError(f"is damaged: its weights sum to {weights.sum():g}, not 1")
        means, variances = finite(scaled_means / precisions), finite(1 / precisions)
        return States.gaussians(means, variances, weights)


def write_gmm(path: Path, states: States) -> None:
    if states.max_duration > 1:
        raise InputError(
            f"a Kaldi GMM has no segments, and this model's last up to {states.max_duration} "
            "frames; export a model trained with a maximum duration of 1"
        )
    means, variances = states.midpoints, states.variances
    normalisers = (np.log(2 * np.pi * variances) + means**2 / variances).sum(axis=1)
    parts = {
        "<GCONSTS>": np.log(states.weights) - normalisers / 2,
        "<WEIGHTS>": states.weights,
        "<MEANS_INVVARS>": means / variances,
        "<INV_VARS>": 1 / variances,
    }
    body = "".join(f"{token} {text_value(values)}" for token, values in parts.items())
    with created(path) as file:
        file.write(f"<DiagGMM>\n{body}</DiagGMM>\n".encode())


def _read_parts(file: BinaryIO) -> list[np.ndarray]:
    binary = read_binary_mark(file)
    if (token := read_token(file)) not in ("<DiagGMM>", "<DiagGMMBegin>"):
        raise FormatError(OTHER_MODELS.get(token, "does not begin with Kaldi's <DiagGMM>"))
    if (token := read_token(file)) == "<GCONSTS>":  # optional, and follows from the rest
        read_value(file, binary)
        token = read_token(file)
    parts = []
    for expected in ("<WEIGHTS>", "<MEANS_INVVARS>", "<INV_VARS>"):
        if token != expected:
            raise FormatError(f"is cut short or damaged: {expected} is due, not {token[:20]!r}")
        parts.append(read_value(file, binary).astype(np.float64))
        token = read_token(file)
    if token not in ("</DiagGMM>", "<DiagGMMEnd>"):
        raise FormatError("is cut short or damaged: it does not end with </DiagGMM>")
    return parts
