"""How far one stage has come. The stage writes it; the display and the run's journal read it."""

import time
from dataclasses import dataclass, field
from typing import Literal

from .items import Problem


@dataclass
class Progress:
    name: str
    state: Literal["waiting", "running", "done", "failed"] = "waiting"
    rounds: int = 1  # expected: a round is a pass of training, or one map over the corpus
    rounds_done: float = 0.0
    computed: int = 0  # results: utterances' features, models, passes, tests' scores
    reused: int = 0
    tasks: int = 0
    task_seconds: float = 0.0
    began: float | None = None
    ended: float | None = None
    remarks: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    @property
    def share_done(self) -> float:
        return 1.0 if self.state == "done" else min(self.rounds_done / self.rounds, 0.99)

    @property
    def seconds(self) -> float:
        return 0.0 if self.began is None else (self.ended or time.monotonic()) - self.began

    @property
    def seconds_left(self) -> float | None:
        return self.seconds * (1 / self.share_done - 1) if self.share_done else None
