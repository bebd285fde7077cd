import struct

import numpy as np
import pytest
from htk_files import htk_file
from kaldi_programs import kaldi, needs_kaldi
from scipy.special import logsumexp
from scipy.stats import norm

from segvox.cluster.errors import InputError, UnusableError
from segvox.kernels.states import States
from segvox.stages.formats.htk import HtkFeatures, read_htk, write_htk
from segvox.stages.formats.kaldi import read_ark, read_array, read_scp, write_ark
from segvox.stages.formats.kaldi_gmm import read_gmm, write_gmm

RANDOM = np.random.default_rng(0)
FRAMES = RANDOM.normal(3, 5, (40, 6)).astype(np.float32)
MATRICES = {"b": FRAMES, "007": FRAMES[:1], "é": FRAMES[:12, :2]}
GMM = States.gaussians(
    RANDOM.normal(3, 5, (4, 6)), RANDOM.uniform(5, 30, (4, 6)), np.array([0.1, 0.2, 0.3, 0.4])
)


@pytest.fixture
def archive(tmp_path):
    write_ark(tmp_path / "a.ark", tmp_path / "a.scp", MATRICES.items())
    return str(tmp_path / "a.ark"), str(tmp_path / "a.scp")


@pytest.mark.parametrize(
    ("name", "kind", "shape", "first", "mean"),
    [
        ("htk16k_mfcc_e_d_a.htk", 0x346, (142, 39), [-25.2449, -10.2757, -17.1907], -0.37455),
        ("htk16k_fbank.htk", 0x7, (142, 23), [19.5467, 19.5773, 19.4484], 17.72604),
        ("htk8k_mfcc_0_d_a.htk", 0x2306, (1248, 39), [-8.1670, -4.3068, -1.7153], 0.94400),
        ("voxforge_mfcc_0_d_c_k.mfc", 0x2106, (570, 26), [-13.2509, 3.2034, 0.1563], 2.85356),
    ],
)
def test_files_that_htk_wrote(reference_data, name, kind, shape, first, mean):
    features = read_htk(str(reference_data / "formats" / "samples" / name))
    assert (features.kind, features.step, features.frames.shape) == (kind, 0.01, shape)
    assert features.frames[0, :3] == pytest.approx(first, abs=1e-4)
    assert features.frames.mean() == pytest.approx(mean, abs=1e-5)


def test_an_archive_that_kaldi_compressed(reference_data):
    path = str(reference_data / "formats" / "samples" / "kaldi_compressed.ark")
    expected = {
        "lbi-3536-23268-0000": (20, 1987, 55.7652, 1.58156),
        "lbi-6241-61943-0000": (25996, 693, 56.4276, 1.44699),
        "lbi-8842-304647-0000": (35151, 969, 55.7811, 1.60760),
    }
    assert [*dict(read_ark(path))] == [*expected]
    for offset, rows, first, mean in expected.values():
        frames = read_array(f"{path}:{offset}")
        assert frames.shape == (rows, 13)
        assert (frames[0, 0], frames.mean()) == pytest.approx((first, mean), abs=1e-4)


@pytest.mark.parametrize("checksum", [False, True])
@pytest.mark.parametrize("compressed", [False, True])
def test_htk_round_trip_and_cuts(tmp_path, compressed, checksum):
    frames, path = np.c_[FRAMES[:5], np.full(5, 7.5, np.float32)], tmp_path / "a.htk"
    write_htk(path, HtkFeatures(frames, 0.0125, 6))
    assert path.read_bytes() == htk_file(frames, 0.0125, 6)
    path.write_bytes(htk_file(frames, 0.0125, 6, compressed=compressed, checksum=checksum))
    features = read_htk(str(path))
    assert (features.step, features.kind, features.frames.dtype) == (0.0125, 6, np.float32)
    assert np.abs(features.frames - frames).max() <= (3e-4 if compressed else 0)
    data = path.read_bytes()
    flipped = [data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]] if checksum else []
    for damaged in [data[:size] for size in range(len(data))] + flipped:
        path.write_bytes(damaged)
        with pytest.raises(UnusableError, match=r"a\.htk"):
            read_htk(str(path))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (struct.pack("<iihHf", 1, 100_000, 4, 9, 0), "big-endian"),
        (struct.pack(">iihHh", 1, 625, 2, 0, 0), "WAVEFORM"),
        (struct.pack(">iihHf", 1, 100_000, 4, 9, np.nan), "not numbers"),
        (struct.pack(">iihHf", 2**31 - 1, 100_000, 4, 9, 0), "header promises"),
    ],
)
def test_htk_refusals(tmp_path, data, message):
    (tmp_path / "a").write_bytes(data)
    with pytest.raises(UnusableError, match=message):
        read_htk(str(tmp_path / "a"))


def test_archive_round_trip(archive):
    ark, scp = archive
    assert list(read_scp(scp)) == ["007", "b", "é"]
    for key, frames in read_ark(ark):
        assert np.array_equal(frames, MATRICES[key])
        assert np.array_equal(read_array(read_scp(scp)[key]), frames)


def test_ranges_include_both_ends(archive):
    place = read_scp(archive[1])["b"]
    assert np.array_equal(read_array(f"{place}[3:41]"), FRAMES[3:])
    assert np.array_equal(read_array(f"{place}[:,1:2]"), FRAMES[:, 1:3])
    for wrong in ("[3:50]", "[5:2]", "[0:1,0:6]", "[7]", "[:,:,0:0]"):
        with pytest.raises(UnusableError, match="range"):
            read_array(place + wrong)


def test_an_archive_cut_inside_an_entry_raises(tmp_path):
    write_ark(path := tmp_path / "a.ark", tmp_path / "a.scp", [("key", FRAMES[:2])])
    for data in (path.read_bytes(), b"key  [\n 1 2\n 3 4 ]"):
        for size in range(1, len(data)):
            path.write_bytes(data[:size])
            with pytest.raises(UnusableError):
                list(read_ark(str(path)))


def test_a_list_finds_files_relative_to_a_folder_that_holds_it(archive, tmp_path):
    (scp := tmp_path / "data" / "train" / "feats.scp").parent.mkdir(parents=True)
    scp.write_bytes(b"\xef\xbb\xbfb  a.ark:2[0:1] \r\n\r\n")
    assert np.array_equal(read_array(read_scp(str(scp))["b"]), FRAMES[:2])


def test_a_list_never_runs_a_command(tmp_path):
    (scp := tmp_path / "a.scp").write_text(f"a a.ark:2\nb touch {tmp_path}/ran |\n")
    with pytest.raises(InputError, match="line 2: is a command"):
        read_scp(str(scp))
    assert not (tmp_path / "ran").exists()


def test_keys_must_be_single_words_and_unique(tmp_path):
    ark, scp = tmp_path / "a.ark", tmp_path / "a.scp"
    with pytest.raises(InputError, match="'a b'"):
        write_ark(ark, scp, [("a", FRAMES), ("a b", FRAMES)])
    assert not list(tmp_path.iterdir())
    write_ark(ark, scp, [("a", FRAMES), ("a", FRAMES)])
    with pytest.raises(InputError, match="'a' twice"):
        read_scp(str(scp))


def test_gmm_round_trip_and_refusals(tmp_path):
    write_gmm(path := tmp_path / "gmm", GMM)
    states, text = read_gmm(str(path)), path.read_text()
    for name in ("midpoints", "variances", "weights"):
        assert getattr(states, name) == pytest.approx(getattr(GMM, name), rel=1e-14)
    for damaged, message in [
        (text[:-30], "cut short"),
        (text.replace("[ 0.1 0.2", "[ 0.3"), "differ in size"),
        (text.replace("[ 0.1 ", "[ -0.1 "), "above 0"),
        (text.replace("[ 0.1 ", "[ 7 "), "sum to 7.9"),
        (text.replace("DiagGMM", "FullGMM"), "fgmm-global-to-gmm"),
    ]:
        path.write_text(damaged)
        with pytest.raises(UnusableError, match=message):
            read_gmm(str(path))
    with pytest.raises(InputError, match="no segments"):
        write_gmm(path, States(**vars(GMM) | {"durations": np.full((4, 2), 0.5)}))


@needs_kaldi
@pytest.mark.parametrize("method", [2, 3, 5])  # CM, CM2 and CM3
def test_we_expand_compressed_matrices_as_kaldi_does(archive, tmp_path, method):
    packed, text = tmp_path / "packed.ark", tmp_path / "text.ark"
    options = "--compress=true", f"--compression-method={method}"
    kaldi("copy-feats", *options, f"scp:{archive[1]}", f"ark:{packed}")
    kaldi("copy-feats", f"ark:{packed}", f"ark,t,scp:{text},{text}.scp")
    places = read_scp(f"{text}.scp")
    assert list(dict(read_ark(str(packed)))) == list(places) == sorted(MATRICES)
    for key, frames in read_ark(str(packed)):
        assert frames == pytest.approx(read_array(places[key]), abs=2e-5)
        assert frames == pytest.approx(MATRICES[key], abs=0.3)


@needs_kaldi
def test_vectors_pass_through_kaldi(tmp_path):
    write_ark(tmp_path / "a.ark", tmp_path / "a.scp", [("a", FRAMES[0]), ("b", FRAMES[1])])
    for form in ("ark", "ark,t"):
        kaldi("copy-vector", f"scp:{tmp_path}/a.scp", f"{form}:{tmp_path}/b.ark")
        vectors = [vector for _, vector in read_ark(f"{tmp_path}/b.ark")]
        assert np.array(vectors) == pytest.approx(FRAMES[:2], rel=1e-6)


@needs_kaldi
def test_kaldi_reads_our_gmm_and_we_read_its_binary_copy(archive, tmp_path):
    write_gmm(gmm := tmp_path / "gmm", GMM)
    write_ark(tmp_path / "b.ark", tmp_path / "b.scp", [("b", FRAMES)])
    kaldi("gmm-global-get-frame-likes", gmm, f"ark:{tmp_path}/b.ark", f"ark:{tmp_path}/likes")
    terms = norm.logpdf(FRAMES[:, None], GMM.midpoints, np.sqrt(GMM.variances)).sum(axis=2)
    expected = logsumexp(terms, axis=1, b=GMM.weights)
    assert dict(read_ark(f"{tmp_path}/likes"))["b"] == pytest.approx(expected, abs=1e-4)
    kaldi("gmm-global-copy", "--binary=true", gmm, tmp_path / "final.dubm")
    assert read_gmm(f"{tmp_path}/final.dubm").midpoints == pytest.approx(GMM.midpoints, rel=1e-6)
