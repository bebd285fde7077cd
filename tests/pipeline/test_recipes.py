import pytest

from segvox.cluster.errors import InputError
from segvox.pipeline.graph.catalogue import recipe_file, recipe_names
from segvox.pipeline.results.outputs import recipe_text
from segvox.pipeline.running.job import Job

RECIPE = """\
stages:
  mfcc: {do: features}
  seed: {do: kmeans, features: mfcc, states: 8}
  ubm: {do: train, start: seed}
  speakers: {do: adapt, background: ubm}
  raw: {do: score, models: speakers}
"""


@pytest.fixture
def graph_of(tmp_path):
    def build(text, *assignments):
        file = tmp_path / "mine.yaml"
        file.write_bytes(text.encode() if isinstance(text, str) else text)
        return Job(str(file), "", tmp_path, assignments).graph()

    return build


def settings_of(graph):
    return {name: node.stage for name, node in graph.nodes.items()}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("states: 8", "stats: 8", r"line 3: there is no setting seed.stats. Did you mean `states`"),
        ("states: 8", "states: many", r"line 3: seed.states is 'many': it should be a valid int"),
        ("states: 8", "states: 0", r"line 3: .*greater than or equal to 1"),
        ("states: 8", "states: 8, states: 9", r"line 3: `states` is given already"),
        ("do: train", "do: trian", r"line 4: .*Did you mean `train`"),
        ("start: seed", "start: sead", r"line 4: .*no stage sead. Did you mean `seed`"),
        ("start: seed", "start: mfcc", r"line 4: .*mfcc does not make Background"),
        ("start: seed", "start: ubm", r"line 4: ubm → ubm is a circle"),
        (", start: seed", "", r"line 4: ubm.start must be given"),
        ("start: seed", "start: seed, scale: nan", r"line 4: .*finite"),
        ("do: features", "do: features, cepstra: 40", r"line 2: .*30 filters give at most"),
        ("stages:", "stage:", r"line 1: .*Did you mean `stages`"),
        ("stages:", "result: ubm\nstages:", r"line 1: ubm is no stage that gives scores"),
        ("stages:", "costs: [10, 1, 0.01]\nstages:", r"line 1: `costs` is plain text"),
        ("stages:", "description: {a: b}\nstages:", r"line 1: `description` is plain text"),
        ("stages:", "split_by: [[sex]]\nstages:", r"line 1: `split_by` lists columns"),
        ("stages:", "bad_files: drop\nstages:", r"line 1: `bad_files` is either"),
        ("start: seed", "start: seed, variance_floor: 1e300", r"line 4: .*less than"),
        ("  raw", "  zt: {do: normalise, scores: raw, method: zt, cohort: 2}\n  raw", "3 or more"),
        ("  raw", "\traw", r"line 6: .*spaces, not tabs"),
        ("{do: features}", "&a {do: features}\n  b: *a", r"line 3: aliases"),
        ("states: 8", "states: {sweep: []}", r"line 3: write a sweep as"),
        ("states: 8", "states: {as: size}", r"line 3: no sweep is named size"),
        ("states: 8", f"seed: {{sweep: {[*range(700)]}}}", r"over 2,000 stages"),
        ("states: 8", "states: " + "[" * 500, r"nested over"),
    ],
)
def test_a_wrong_recipe_is_refused_with_its_line_and_a_cure(graph_of, old, new, message):
    with pytest.raises(InputError, match=f"mine.yaml.*{message}"):
        graph_of(RECIPE.replace(old, new))


@pytest.mark.parametrize(
    ("assignment", "message"),
    [("seed.stats=3", "`states`"), ("sed.states=3", "`seed`"), ("states=3", "STAGE.SETTING")],
)
def test_a_wrong_set_is_blamed_on_the_command_line(graph_of, assignment, message):
    with pytest.raises(InputError, match=f"^--set {assignment}: .*{message}"):
        graph_of(RECIPE, assignment)


@pytest.mark.parametrize(
    "saved",
    [
        RECIPE.replace("\n", "  \r\n").encode("utf-8-sig"),
        RECIPE.encode("utf-16"),
        RECIPE.upper(),
        RECIPE.replace("8}", "008}").replace("features}", "features, kind: MFCC, deltas: yes}"),
    ],
)
def test_a_recipe_as_people_save_it_reads_like_the_clean_one(graph_of, saved):
    assert settings_of(graph_of(saved)) == settings_of(graph_of(RECIPE))


def test_stages_below_a_sweep_fan_out_and_those_above_are_shared(graph_of):
    graph = graph_of(
        RECIPE, "ubm.max_duration={sweep: [1, 5]}", "raw.method={sweep: [top, cosine]}"
    )
    stages = [node.stage_name for node in graph.nodes.values()]
    assert [stages.count(name) for name in ("seed", "ubm", "speakers", "raw")] == [1, 2, 2, 4]
    assert graph.result == "raw,max_duration=1,method=top"
    last = graph.nodes["raw,max_duration=5,method=cosine"]
    assert last.inputs == {"speakers": "speakers,max_duration=5"}


def test_tied_settings_move_together(graph_of):
    graph = graph_of(RECIPE, "raw.penalty={as: both}", "ubm.penalty={sweep: [-2, 1e1], as: both}")
    penalties = {n: node.stage.penalty for n, node in graph.nodes.items() if node.is_system}
    assert penalties == {"raw,both=-2": -2, "raw,both=1e1": 10}


def test_a_recipe_can_extend_a_built_in_one(graph_of):
    graph = graph_of("extends: gmm\nstages:\n  seed: {states: 7}\n  tnorm:\nresult: raw\n")
    assert graph.nodes["seed"].stage.states == 7 and "tnorm" not in graph.nodes


@pytest.mark.parametrize("name", recipe_names())
def test_the_recipe_that_a_run_saves_reads_as_the_same_graph(graph_of, name):
    graph = graph_of(recipe_file(name).read_bytes())
    again = graph_of(recipe_text(graph))
    assert settings_of(again) == settings_of(graph) and again.result == graph.result


def test_one_column_to_split_by_needs_no_brackets_and_empty_costs_are_the_default(graph_of):
    options = graph_of(RECIPE, "split_by=sex", "costs=").recipe.options
    assert (options["split_by"], options["costs"]) == (["sex"], "sre08")


def test_the_saved_recipe_finds_swept_files_from_another_folder(graph_of, tmp_path):
    files = [tmp_path / name for name in ("a.tsv", "b.tsv")]
    for file in files:
        file.touch()
    graph = graph_of("stages:\n  theirs: {do: read_scores, file: {sweep: [a.tsv, b.tsv]}}")
    (saved := tmp_path / "out" / "saved.yaml").parent.mkdir()
    saved.write_text(recipe_text(graph))
    again = Job(str(saved), "", tmp_path).graph()
    assert settings_of(again) == settings_of(graph)
    assert [node.stage.file for node in again.nodes.values()] == files
