"""A report says what was run, and how long the work took even after a second run."""

import html
import shlex

from runs import read_rows, run_inline

SMALL = "seed.states=4"


def test_a_second_run_keeps_the_times_of_work_that_it_reuses(small_corpus, tmp_path):
    def run(*settings):
        run_inline("gmm", small_corpus, tmp_path, SMALL, *settings)
        rows = {row["stage"]: row for row in read_rows(tmp_path / "timings.tsv")}
        return rows, html.unescape((tmp_path / "report.html").read_text("utf-8"))

    first, page = run()
    assert "The result of this run is tnorm" in page
    words = ["segvox", "run", "gmm", "--corpus", small_corpus, "--out", tmp_path, "--set", SMALL]
    assert shlex.join(map(str, words)) in page
    assert "earlier run" not in page
    second, page = run("speakers.relevance=3")
    assert "earlier run" in page
    assert float(second["mfcc"]["task_seconds"]) == 0 < float(first["mfcc"]["task_seconds"])
    assert second["mfcc"]["total_task_seconds"] == first["mfcc"]["task_seconds"]
    assert second["raw"]["total_task_seconds"] == second["raw"]["task_seconds"]
