"""The stage that turns audio into a pretrained encoder's vectors, and its settings."""

from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, PlainSerializer, ValidatorFunctionWrapHandler, WrapValidator

from ...kernels.frontend import Analysis, PostProcessing, SpeechRule
from ..data.dataset import Dataset
from ..data.utterances import by_fingerprint, singly
from ..frontend.detector import shipped_detector
from ..frontend.frames import Cepstra, DetectedFrames, Frames
from ..items import Arrays, Collection, Item, Training
from ..products import Vectors
from ..stage import File, Stage
from ..work import Work
from .forms import LEAST_AGREEMENT, Float32Form, Int8Form, agreement
from .front_ends import Family, FrontEnd
from .models import DEFAULT_MODEL, Model, is_on_hub, naming, read_model
from .runtime import CPU, provider_named
from .vectors import Encoder, EncoderVectors

RECORDINGS_CHECKED, FRAMES_CHECKED = 8, 400


def _unless_on_hub(value: Any, as_file: ValidatorFunctionWrapHandler) -> Any:
    return value if is_on_hub(value) else as_file(value)


ModelFile = Annotated[File, WrapValidator(_unless_on_hub), PlainSerializer(str)]


class BothForms(Collection[Arrays], tag="both_forms"):
    """The "vectors" (2, V) of two encoders, for the first seconds of an utterance's speech."""

    kept = True
    per_utterance = True

    encoders: tuple[Encoder, Encoder]

    def compute(self, item: Item) -> Arrays:
        frames = self.encoders[0].speech_frames(item)[:FRAMES_CHECKED]
        window = np.array([[0, len(frames)]])
        return {
            "vectors": np.concatenate([e.of_windows(item, frames, window) for e in self.encoders])
        }


class EncoderStage(Stage):
    """Turns audio into the vectors of a pretrained neural encoder. It needs `segvox[neural]`."""

    model: ModelFile = DEFAULT_MODEL  # pyright: ignore[reportAssignmentType]
    """The model is an ONNX file, or `hf://OWNER/REPO/FILE` on the Hugging Face hub, which is
    fetched once. By default, it is 3D-Speaker's CAM++ for Chinese and English."""
    front_end: Family | None = None
    """The model takes the features of this toolkit, or raw `samples`. By default, its metadata or
    its inputs must say which."""
    rate: int | None = Field(None, ge=4000, le=192_000)
    """The sampling rate that the model takes, in Hz. By default, it is what the model's metadata
    says, or else 16000."""
    speech: SpeechRule = "detector"
    """The method of voice activity detection (VAD), as in the `features` stage, but the `detector`
    leaves short pauses in. Only speech is encoded."""
    seconds: float = Field(20, ge=1, le=300)
    """Longer speech is encoded in equal pieces of at most this length, and their mean is taken."""
    precision: Literal["int8", "float32"] = "int8"
    """Convolutions in `int8` are about three times as fast. They are used only on the CPU, and only
    if their vectors agree with float32's, on synthetic speech and on some of the corpus."""
    provider: str = "cpu"
    """The network runs on this execution provider of onnxruntime, such as `cuda`, which every
    worker must have."""

    @property
    def needs_background(self) -> bool:
        return False

    def check(self, data: Dataset) -> None:
        self._model()
        provider_named(self.provider)

    def run(self, work: Work) -> Vectors:
        model = self._model()
        encoder = self._encoder(work, model, Float32Form(*model))
        if self.precision == "int8" and encoder.provider == CPU:
            encoder = _the_faster(work, self._encoder(work, model, Int8Form(*model)), encoder)
        work.expect(rounds=1)
        work.fill(encoder, singly(work.data.utterances))
        return EncoderVectors(encoder)

    def review(self, made: EncoderVectors, work: Work) -> None:
        encoder, form = made.encoder, made.encoder.form.arrays
        if "remark" in form:
            work.remark(str(form["remark"]))
        work.remark(
            f"{len(form['probe_vector'])} values from the {encoder.front_end.family} front end at "
            f"{encoder.front_end.rate} Hz, in {form['precision']} on {encoder.provider}"
        )

    def _model(self) -> Model:
        return read_model(self.model, self.front_end, self.rate)

    def _encoder(self, work: Work, model: Model, training: Training) -> Encoder:
        # A form owes nothing to the background, so it is shared by corpora and never made again.
        with naming(self.model):
            form = replace(work.on(replace(work.data, speakers={})).keep(training), training=None)
        speech = _speech_frames(model.front_end, self.speech)
        return Encoder(form, model.front_end, speech, self.seconds, provider_named(self.provider))


def _speech_frames(front_end: FrontEnd, rule: SpeechRule) -> Frames:
    """The cheapest frames that keep time with the front end's.

    Pauses within the detector's stretches stay: encoders were trained with them, and dropping them
    nearly doubles the errors on telephone speech.
    """
    timing = {"rate": front_end.rate, "window": front_end.window, "shift": front_end.shift}
    cepstra = Cepstra(Analysis(**timing, filters=2, cepstra=1))
    if rule != "detector":
        return Frames(cepstra, PostProcessing(deltas=False, speech=rule))
    shaping = PostProcessing(deltas=False, speech="none")
    return DetectedFrames(cepstra, shaping, shipped_detector())


def _the_faster(work: Work, fast: Encoder, exact: Encoder) -> Encoder:
    """If it agrees with the exact one on some recordings, which their content chooses."""
    sample = by_fingerprint(work.data.utterances)[:RECORDINGS_CHECKED]
    found = [
        each["vectors"] for each in work.values(BothForms((fast, exact)), singly(sample)) if each
    ]
    if not found:
        return fast
    cosine = agreement(*np.stack(found, axis=1))
    measured = f"on {len(found)} recordings, its vectors' cosine with float32's is {cosine:.3f}"
    if cosine >= LEAST_AGREEMENT:
        work.remark(measured)
        return fast
    work.remark(f"int8 was given up: {measured}")
    return exact
