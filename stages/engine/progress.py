"""How far one stage has come. The stage writes it; the display and the run's journal read it."""

import time
from dataclasses import dataclass, field
from typing import Literal

from ..items import Problem

STALL_SECONDS = 5.0  # the shortest time without progress that withholds the estimate


@dataclass
class Progress:
    name: str
    state: Literal["waiting", "running", "done", "failed"] = "waiting"
    rounds: int = 1  # expected: a round is a pass of training, or one map over the corpus
    computed: int = 0  # results: utterances' features, models, passes, tests' scores
    reused: int = 0
    tasks: int = 0
    task_seconds: float = 0.0
    began: float | None = None
    ended: float | None = None
    remarks: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    _rounds_done: float = 0.0
    _n_advances: int = 0
    _advanced_at: float = 0.0

    @property
    def rounds_done(self) -> float:
        return self._rounds_done

    @rounds_done.setter
    def rounds_done(self, rounds: float) -> None:
        self._n_advances = self._n_advances + 1 if rounds else 0
        self._rounds_done, self._advanced_at = rounds, time.monotonic()

    @property
    def seconds_since_advance(self) -> float:
        return time.monotonic() - self._advanced_at if self._n_advances else self.seconds

    @property
    def is_stalled(self) -> bool:
        """Whether no task has finished for twice as long as is usual in this stage."""
        still = self.seconds_since_advance
        usual = (self.seconds - still) / max(self._n_advances, 1)
        return still > max(STALL_SECONDS, 2 * usual)

    @property
    def share_done(self) -> float:
        return 1.0 if self.state == "done" else min(self.rounds_done / self.rounds, 0.99)

    @property
    def seconds(self) -> float:
        return 0.0 if self.began is None else (self.ended or time.monotonic()) - self.began

    @property
    def seconds_left(self) -> float | None:
        """An estimate, or None while nothing moves."""
        if not self.share_done or self.is_stalled:
            return None
        return self.seconds * (1 / self.share_done - 1)
