"""Progress as it is shown on a terminal, and elsewhere."""

import io
import time
from types import SimpleNamespace

from segvox.pipeline.running import display
from segvox.stages.engine import progress
from segvox.stages.engine.progress import Progress


def half_done():
    stage = Progress("ubm")
    stage.state, stage.began, stage.rounds_done = "running", time.monotonic() - 600, 0.5
    return {"ubm": stage, "later": Progress("later")}


def test_a_terminal_gets_a_bar_for_each_running_stage(monkeypatch):
    screen = io.StringIO()
    monkeypatch.setattr(screen, "isatty", lambda: True)
    monkeypatch.setattr("sys.stderr", screen)
    monkeypatch.setenv("TERM", "xterm")
    with display.bars(half_done()):
        pass
    shown = screen.getvalue()
    assert "━" in shown and "50%, about 10 min" in shown and "later" not in shown


def test_elsewhere_there_are_plain_lines(monkeypatch):
    lines, stages = [], half_done()
    monkeypatch.setattr(display, "SECONDS_BETWEEN_LINES", -1)
    monkeypatch.setattr(display.log, "info", lambda form, *values: lines.append(form % values))
    show = display.Lines(stages, on_the_way=True)
    show()
    stages["ubm"].state, stages["ubm"].computed, stages["ubm"].reused = "done", 2, 3
    show()
    show()
    under_way, done = lines
    assert "50%, about 10 min" in under_way and done.endswith("2 computed, 3 reused")


def test_no_time_left_is_given_while_nothing_moves(monkeypatch):
    lines, clock = [], SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr(progress, "time", clock)
    monkeypatch.setattr(display, "SECONDS_BETWEEN_LINES", -1)
    monkeypatch.setattr(display.log, "info", lambda form, *values: lines.append(values[-1]))
    stage = Progress("ubm", "running", began=0.0)
    show = display.Lines({"ubm": stage}, on_the_way=True)
    for now, advance in [(1, 0), (9, 0), (10, 0.25), (20, 0.25), (30, 0), (50, 0), (60, 0.25)]:  # noqa: B007
        if advance:
            stage.rounds_done += advance
        show()
    assert lines == [
        "starting",
        "0%, no task has finished for 9 s",
        "25%, about 30 s left",
        "50%, about 20 s left",
        "50%, about 30 s left",
        "50%, no task has finished for 30 s",
        "75%, about 20 s left",
    ]
