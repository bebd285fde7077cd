"""Front ends: `analyse` turns samples into cepstra, and `shape` adds deltas, VAD and CMVN."""

from .analysis import Analysis
from .cepstra import analyse, log_spectra
from .filter_banks import FilterBank
from .shaping import Level, PostProcessing, shape
from .speech import SpeechRule, find_speech

__all__ = [
    "Analysis",
    "FilterBank",
    "Level",
    "PostProcessing",
    "SpeechRule",
    "analyse",
    "find_speech",
    "log_spectra",
    "shape",
]
