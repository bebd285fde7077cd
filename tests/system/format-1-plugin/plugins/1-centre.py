import numpy as np

from segvox.stages.items import Stored, Training
from segvox.stages.products import Features
from segvox.stages.stage import File, Input, Stage


class Middle(Training):
    features: Features

    def train(self, work):
        found = work.values(self.features, [(each,) for each in work.data.background])
        return {"mean": np.concatenate([each.frames for each in found]).mean(axis=0)}


class Centred(Features):
    source: Features
    middle: Stored
    limits: np.ndarray

    def compute(self, item):
        speech = item[self.source]
        frames = (speech.frames - self.middle.arrays["mean"]).clip(-self.limits, self.limits)
        return speech._replace(frames=frames)


class Centre(Stage):
    features: Input[Features]
    limits: File

    def run(self, work) -> Features:
        limits = np.loadtxt(self.limits, np.float32)
        return Centred(self.features, work.keep(Middle(self.features)), limits)
