"""The int8 form of a network is close to float32, and is given up where it is not."""

from collections import Counter

import numpy as np
import onnx
import pytest
from encoders import write_encoder, write_nemo_encoder, write_waveform_encoder

from segvox.cluster.errors import InputError
from segvox.stages.encoder import int8, ranges
from segvox.stages.encoder.forms import Int8Form, agreement, synthetic_rows
from segvox.stages.encoder.models import read_model
from segvox.stages.encoder.network import Network, loaded_network
from segvox.stages.encoder.runtime import CPU


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return read_model(write_encoder(tmp_path_factory.mktemp("int8") / "tiny.onnx", shortcut=0))


@pytest.fixture(scope="module")
def form(model):
    return Int8Form(*model).train()


def operators(form):
    return Counter(n.op_type for n in onnx.load_from_string(form["graph"].tobytes()).graph.node)


def agreement_on_other_voices(model, form, n_frames):
    rows = np.stack([synthetic_rows(model.front_end, 100 + n)[:n_frames] for n in range(6)])
    graphs = form["graph"].tobytes(), model.graph.tobytes()
    return agreement(*(Network(graph, model.front_end).vectors(rows) for graph in graphs))


def test_all_layers_but_the_first_work_on_bytes(form):
    found = operators(form)
    assert form["precision"] == "int8"
    assert (found["Conv"], found["QLinearConv"], found["QLinearAdd"]) == (1, 10, 1)
    assert not found["AveragePool"] and not found["BatchNormalization"]


@pytest.mark.parametrize(
    "n_frames", [30, 160, 163, 250]
)  # within a segment, at its end, and beyond
def test_it_agrees_with_float32_at_any_length(model, form, n_frames):
    assert agreement_on_other_voices(model, form, n_frames) > 0.99


def test_a_mask_that_is_not_the_known_one_is_left_as_it_is(tmp_path):
    model = read_model(write_encoder(tmp_path / "other.onnx", pooling="MaxPool", shortcut=0))
    form = Int8Form(*model).train()
    assert form["precision"] == "int8" and operators(form)["MaxPool"] == 2
    assert agreement_on_other_voices(model, form, 163) > 0.99


def test_a_graph_with_two_inputs_and_two_outputs_is_rewritten_too(tmp_path):
    model = read_model(write_nemo_encoder(tmp_path / "nemo.onnx"))
    form = Int8Form(*model).train()
    assert form["precision"] == "int8" and agreement_on_other_voices(model, form, 163) > 0.99


def test_making_it_again_gives_the_same_bytes(model, form):
    assert Int8Form(*model).train()["digest"] == form["digest"]


@pytest.mark.parametrize(
    ("module", "name", "value"), [(ranges, "HEADROOM", 0.05), (int8, "CONTRIBUTED", "nowhere")]
)
def test_a_form_that_is_wrong_or_cannot_run_is_given_up(model, module, name, value, monkeypatch):
    monkeypatch.setattr(module, name, value)
    form = Int8Form(*model).train()
    assert form["precision"] == "float32" and "not run in int8" in str(form["remark"])
    assert form["graph"].tobytes() == model.graph.tobytes()


def test_a_network_with_nothing_to_gain_stays_as_it_is(tmp_path):
    form = Int8Form(*read_model(write_waveform_encoder(tmp_path / "raw.onnx"))).train()
    assert form["precision"] == "float32" and "no convolutions" in str(form["remark"])


def test_a_process_that_computes_it_differently_refuses(model, form):
    elsewhere = {**form, "digest": np.array("new"), "probe_vector": form["probe_vector"][::-1]}
    with pytest.raises(InputError, match="computes the int8 encoder wrongly"):
        loaded_network(elsewhere, model.front_end, CPU)
