"""Progress as it is shown on a terminal, and elsewhere."""

import io
import time

from segvox.pipeline.running import display
from segvox.stages.progress import Progress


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
