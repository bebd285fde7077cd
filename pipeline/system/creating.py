"""A system with no corpus: the package has all of one but its network, which the user brings."""

from dataclasses import replace
from pathlib import Path

from ...cluster.errors import InputError
from ...cluster.process_settings import one_blas_thread
from ...stages.encoder.forms import Int8Form
from ...stages.encoder.models import DEFAULT_MODEL, naming, read_model
from ...stages.encoder.network import Network
from ...stages.encoder.vectors import Encoder
from ...stages.items import Arrays
from .calibration import Calibration
from .loading import ARRAYS, Manifest, from_npz, loaded_parts, own_version
from .scoring import SELF_TEST, Scoring
from .writing import as_npz, building, require_empty, write_files

READY = Path(__file__).with_name("ready")  # which benchmarks/ready_system.py makes
SAME_MODEL = 0.995  # the least cosine of a test signal's vectors. Exports of one model give 1.000


def create(out: Path, model: str | Path | None = None, template: Path = READY) -> Arrays:
    """Writes the system into `out`, and gives the form in which it holds the network."""
    require_empty(out, "Name a new one, or remove it.")
    manifest = Manifest.read(template)
    tables = from_npz(manifest.content(ARRAYS))
    parts = loaded_parts(manifest.parts, tables, template)
    (name,) = (name for name, part in parts.items() if isinstance(part, Encoder))
    with one_blas_thread():
        form = _form_of(model or DEFAULT_MODEL, parts[name])
        tables[f"{name}.form"] = [dict(form)]
        files = {file: manifest.content(file) for file in manifest.files}
        files[ARRAYS] = as_npz(tables)
        with building(out) as folder:
            own = replace(manifest, folder=folder, segvox=own_version(), self_test=None)
            if test := manifest.self_test:
                # Another export of the model, or another processor, rounds to int8 differently.
                scoring = Scoring.load(write_files(own, files), [])
                score = scoring.self_test(tables[SELF_TEST][0], test["text"])
                own = replace(own, self_test={**test, "score": score})
            copy_calibration(manifest, write_files(own, files))
    return form


def _form_of(source: str | Path, expected: Encoder) -> Arrays:
    """Two exports of one model differ in their bytes, so it goes by what the model computes."""
    model = read_model(source, expected.front_end.family)
    with naming(source):
        network = Network(model.graph.tobytes(), model.front_end)
        is_fed_alike = model.front_end == expected.front_end
        if is_fed_alike and network.probe_cosine(expected.form.arrays) >= SAME_MODEL:
            return Int8Form(*model).train()
    raise InputError(
        f"{source} is not the model that the package's calibration was made for: it gives another "
        f"vector for a test signal. Give an export of {DEFAULT_MODEL.rpartition('/')[2]}, or leave "
        "--model out to fetch it. For another model, use `segvox run neural --set "
        "encoder.model=FILE` on a corpus, and then `segvox export system`."
    )


def copy_calibration(source: Manifest, target: Manifest) -> None:
    if not (calibration := Calibration.read(source)):
        raise InputError(f"{source.folder} has no calibration.")
    replace(calibration, system=target.digest).write(target.folder)
