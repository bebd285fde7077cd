"""Train the speech detector's network, on scenes that are mixed afresh for every step.

usage: train.py MATERIAL.npz OUT.npz [--steps N]

MATERIAL comes from collect.py. Sounds are mixed as powers, which is many times quicker than mixing
samples. Needs PyTorch.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from segvox.kernels.vad.features import ANALYSIS, N_INPUTS, network_inputs
from segvox.kernels.vad.network import DILATIONS, WIDTH

FRAMES, BATCH = 300, 24  # of a scene, and scenes in a step
MARGIN = 4  # frames around speech that belong to it, unless another sound is there
KINDS = {"music": 0.3, "tunes": 0.2, "simulated": 0.32, "effects": 0.18}
BANDS = np.linspace(0, 1, ANALYSIS.filters)
COSINES = np.cos(np.pi * np.outer(BANDS, np.arange(1, 9))) / np.sqrt(np.arange(1, 9))


def power(decibels: float) -> float:
    return 10 ** (decibels / 10)


class Scenes:
    """Six seconds in which speech, silence and other sounds take turns, over some background."""

    def __init__(self, material: Path, rng: Generator) -> None:
        self.material, self.rng = dict(np.load(material)), rng

    def tone(self, decibels: float) -> np.ndarray:
        """A smooth random response (filters, 1)."""
        curve = COSINES @ self.rng.normal(0, decibels, COSINES.shape[1])
        return (10 ** (curve / 10)).astype(np.float32)[:, None]

    def line(self) -> np.ndarray:
        """A random response that often has the edges of a band."""
        rng = self.rng
        low = np.maximum(rng.uniform(-0.15, 0.22) - BANDS, 0) * rng.uniform(50, 300)
        high = np.maximum(BANDS - rng.uniform(0.8, 1.15), 0) * rng.uniform(100, 500)
        return self.tone(2.5) * (10 ** (-(low + high) / 10)).astype(np.float32)[:, None]

    def speech(self, n_frames: int) -> tuple[np.ndarray, np.ndarray]:
        first = self.rng.integers(len(self.material["labels"]) - n_frames)
        frames = slice(first, first + n_frames)
        return self.material["speech"][:, frames], self.material["labels"][frames]

    def sound(self, n_frames: int) -> np.ndarray:
        """A passage of another sound. Short ones are repeated, or followed by others."""
        rng = self.rng
        kind = [*KINDS][np.searchsorted(np.cumsum([*KINDS.values()]), rng.random())]
        powers, starts = self.material[kind], self.material[f"{kind} starts"]
        first = rng.integers(powers.shape[1])
        if kind == "effects" and rng.random() < 0.5:
            first = starts[rng.integers(len(starts) - 1)]
        times = first + (np.arange(n_frames) * rng.choice([1, 1, 0.75, 1.4])).astype(int)
        tone = self.tone(4)
        return powers.take(times, axis=1, mode="wrap") * (tone / tone.mean())

    def hiss(self) -> np.ndarray:
        """Steady noise, whose narrow filters vary more than its wide ones."""
        spread = (0.75 - 0.4 * BANDS).astype(np.float32)[:, None]
        shape = (
            self.tone(5) * (1 + 1000 ** self.rng.random() * BANDS**3).astype(np.float32)[:, None]
        )
        noise = np.exp(spread * self.rng.standard_normal((len(BANDS), FRAMES), np.float32))
        return noise * (shape / shape.sum())

    def foreground(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The speech, its labels, and the sounds that come between."""
        rng = self.rng
        voice, others = np.zeros((2, len(BANDS), FRAMES), np.float32)
        labels, now = np.zeros(FRAMES, bool), 0
        shares = [(0.55, 0.35, 0.1), (1, 0, 0), (0, 0.9, 0.1)][rng.choice(3, p=[0.5, 0.25, 0.25])]
        while now < FRAMES:
            length = min(int(15 * 25 ** rng.random()), FRAMES - now)
            turn, choice = slice(now, now + length), rng.random()
            if choice < shares[0]:
                for _ in range(1 if rng.random() < 0.9 else 2):
                    powers, own = self.speech(length)
                    voice[:, turn] += powers * power(rng.uniform(-6, 6))
                    labels[turn] |= own
            elif choice < shares[0] + shares[1]:
                others[:, turn] = self.sound(length) * power(rng.uniform(-20, 20))
            now += length + rng.choice([0, 0, 3, 10, 25])
        return voice, labels, others

    def draw(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The network's inputs, which frames to keep, and how much each frame matters."""
        rng = self.rng
        voice, labels, others = self.foreground()
        behind = self.hiss() * power(
            -rng.uniform(-2, 20) if rng.random() < 0.15 else -rng.uniform(15, 70)
        )
        if (choice := rng.random()) < 0.45:
            behind += self.sound(FRAMES) * power(-rng.uniform(-1, 28))
        elif choice < 0.5 and labels.mean() > 0.5:  # babble
            behind += sum(self.speech(FRAMES)[0] for _ in range(6)) * power(-rng.uniform(14, 28))
        intrudes = others.sum(axis=0) > np.maximum(behind.sum(axis=0), power(-35))
        near = np.convolve(labels, np.ones(2 * MARGIN + 1), "same") > 0
        keep = labels | (near & ~intrudes)
        weights = np.where(labels, 1.0, np.where(intrudes, 1.5, np.where(near, 0.3, 0.6)))
        scene = (voice + others + behind) * self.line()
        if rng.random() < 0.4:  # the recording's start or end, or a gap in it
            cut = rng.integers(5, 100)
            silent = slice(cut) if rng.random() < 0.5 else slice(-cut, None)
            scene[:, silent], keep[silent] = 0, False
        return network_inputs(scene).T[:N_INPUTS], keep, weights


class Network(nn.Module):
    """What `segvox.kernels.vad.network` runs, with batch normalisation that is folded in later."""

    def __init__(self) -> None:
        super().__init__()
        sizes = [N_INPUTS, *[WIDTH] * (len(DILATIONS) - 1)]
        self.layers = nn.ModuleList(
            nn.Sequential(nn.Conv1d(n, WIDTH, 3, padding=d, dilation=d), nn.BatchNorm1d(WIDTH))
            for n, d in zip(sizes, DILATIONS, strict=True)
        )
        self.last = nn.Conv1d(WIDTH, 1, 1)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        hidden = self.layers[0](inputs).relu()
        for layer in self.layers[1:]:
            hidden = hidden + layer(hidden).relu()
        return self.last(hidden)[:, 0]

    def arrays(self) -> dict[str, np.ndarray]:
        folded = [nn.utils.fuse_conv_bn_eval(*layer) for layer in self.eval().layers]
        tensors = {
            "first": folded[0].weight,
            "hidden": torch.stack([each.weight for each in folded[1:]]),
            "biases": torch.stack([each.bias for each in folded]),
            "last": torch.cat([self.last.weight.ravel(), self.last.bias]),
        }
        return {name: each.detach().numpy().astype(np.float16) for name, each in tensors.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("material", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=16_000)
    args = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    scenes, network = Scenes(args.material, np.random.default_rng(0)), Network()
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.03)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, args.steps, pct_start=0.1)
    losses = []
    for step in range(1, args.steps + 1):
        batch = zip(*(scenes.draw() for _ in range(BATCH)), strict=True)
        inputs, keep, weights = (torch.from_numpy(np.array(each, np.float32)) for each in batch)
        loss = nn.functional.binary_cross_entropy_with_logits(network(inputs), keep, weights)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
        if step % 500 == 0:
            print(f"step {step}: loss {np.mean(losses[-500:]):.4f}", flush=True)
    np.savez(args.out, **network.arrays())


if __name__ == "__main__":
    main()
