"""NIST's releases in their documented columns, with made-up people and empty audio files."""

import random
from itertools import product

SPEAKERS = range(8)  # the odd ones are women


def sex(speaker):
    return "mf"[speaker % 2]


def pin(speaker):
    return str(7000 + speaker)


def label(same):
    return "target" if same else "nontarget"


def write(folder, lists, audio=()):
    for name, lines in (dict.fromkeys(audio, ()) | lists).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        # No two recordings may have the same bytes.
        (folder / name).write_text("".join(f"{line}\n" for line in lines) or str(folder / name))
    return folder


def meetings():
    """Two models of each speaker, against three tests of everyone of that sex."""
    for speaker, kind, other, take in product(SPEAKERS, (1, 2), SPEAKERS, range(3)):
        if sex(speaker) == sex(other):
            yield speaker, f"{kind}00{speaker}", other, take


def sre04(folder):
    """Single sides, and summed calls of each speaker with the next two, of either sex."""
    segments = {f"xs{speaker}{take}": [speaker] for speaker, take in product(SPEAKERS, "ab")}
    segments |= {f"xc{a}{b % 8}": [a, b % 8] for a in SPEAKERS for b in (a + 1, a + 2)}
    lists = {"doc/segments.txt": [], "doc/models.txt": [f"10{n} {pin(n)}" for n in SPEAKERS]}
    for name, voices in segments.items():
        sides, kind = (["X1", "X2"], "1c") if len(voices) == 2 else ("A", "1s")
        lists["doc/segments.txt"] += [
            f"{name} {'ARA' if name[-1] in 'b0' else 'ENG'} 216 {side} {kind} {pin(voice)} "
            f"{sex(voice)} 300.1 E Regular Landline"
            for side, voice in zip(sides, voices, strict=True)
        ]
    for speaker in SPEAKERS:
        place = ("male", "female")[speaker % 2]
        lists.setdefault(f"train/{place}/1side.trn", []).append(f"10{speaker} tr{speaker}.sph")
        lists.setdefault(f"trials/{place}/1side-1conv.ndx", []).extend(
            f"10{speaker} {sex(speaker)} {name}.sph"
            for name, voices in segments.items()
            if sex(speaker) in map(sex, voices)
        )
    audio = [f"test/data/{name}.sph" for name in segments]
    return write(folder, lists, [*audio, *(f"train/data/tr{n}.sph" for n in SPEAKERS)])


def sre08(folder, people=SPEAKERS):
    """`people` are the numbers that the LDC gave to the eight speakers."""
    flags, keys = random.Random(8), "data/keys/NIST_SRE08_KEYS.v0.1"
    index, key = [], ["model_id,segment_id,channel,trial_type," + ",".join("12345678")]
    for speaker, model, other, take in meetings():
        segment, side = f"f{other // 2}{take}", "ab"[other % 2]
        index.append(f"{model} {sex(speaker)} {segment}.sph:{side.upper()}")
        key.append(
            ",".join([model, segment, side, label(speaker == other), *flags.choices("YN", k=8)])
        )
    models = ["model_id,gender,segment_id,speaker_id,speech_type,channel"]
    lists = {
        "data/trials/short2-short3.ndx": index,
        f"{keys}/trial-keys/NIST_SRE08_short2-short3.trial.key": key,
        f"{keys}/model-keys/NIST_SRE08_short2.model.key": models,
        f"{keys}/segment-keys/test/NIST_SRE08_short3.test.segment.key": [
            "segment_id,speech_type,channel,speaker_id",
            "f00,phonecall,phn,7000",
        ],
    }
    for speaker, kind in product(SPEAKERS, (1, 2)):
        model, name, side = f"{kind}00{speaker}", f"t{speaker // 2}{kind}", "ab"[speaker % 2]
        place = f"data/train/{('male', 'female')[speaker % 2]}/short2.trn"
        lists.setdefault(place, []).append(f"{model} {name}.sph:{side.upper()}")
        models.append(f"{model},{sex(speaker)},{name}:{side},{pin(people[speaker])},phonecall,phn")
    audio = [f"data/test/data/short3/f{call}{take}.sph" for call in range(4) for take in range(3)]
    audio += [f"data/train/data/short2/t{call}{kind}.sph" for call in range(4) for kind in (1, 2)]
    return write(folder, lists, audio)


def sre10(folder, people=SPEAKERS):
    """The model 2007 is not scored, nor is a tenth of the other trials."""
    flags, index, key = random.Random(10), [], []
    for speaker, model, other, take in meetings():
        segment, side = f"g{other // 2}{take}", "ab"[other % 2]
        scored = "N" if model == "2007" or flags.random() < 0.1 else "Y"
        index.append(f"{model} {sex(speaker)} phonecall/tel/{segment}.sph:{side.upper()}")
        conditions = flags.choices("YN", k=9)
        key.append(",".join([model, segment, side, label(speaker == other), scored, *conditions]))
    training, models = [], ["modelid,pin"]
    for speaker, kind in product(SPEAKERS, (1, 2)):
        model, side = f"{kind}00{speaker}", "AB"[speaker % 2]
        training.append(f"{model} {sex(speaker)} phonecall/tel/u{speaker // 2}{kind}.sph:{side}")
        models.append(f"{model},{'NOT_SCORED' if model == '2007' else pin(people[speaker])}")
    lists = {
        "train/coreext.trn": training,
        "trials/coreext-coreext.ndx": index,
        "keys/coreext-coreext.trialkey.csv": key,
        "keys/coreext.modelkey.csv": models,
    }
    names = [f"{kind}{call}{take}" for kind, call, take in product("gu", range(4), range(3))]
    return write(folder, lists, [f"data/phonecall/tel/{name}.sph" for name in names])


def sre16(folder):
    """Models of one and of three segments. Each speaker's last test is from another telephone."""
    segments, calls = ["segment\tcall_id"], ["call_id\tlanguage_id"]
    sides, enrolments = ["call_id\tsubject_id\tphone_id"], ["modelid\tsegment\tside"]
    audio = []
    for speaker, take in product(SPEAKERS, range(6)):
        name, call = f"d{speaker}{take}_sre16", f"9{speaker}{take}"
        audio.append(f"data/{'test' if take < 3 else 'enrollment'}/{name}.sph")
        segments.append(f"{name}\t{call}")
        calls.append(f"{call}\t{'tgl' if speaker < 4 else 'yue'}")
        sides.append(f"{call}\t{pin(speaker)}\tphone{speaker}{'b' if take == 2 else 'a'}")
        kinds = {3: (1, 2), 4: (2,), 5: (2,)}.get(take, ())
        enrolments += [f"{kind}00{speaker}\t{name}\ta" for kind in kinds]
    trials = [
        (f"{model}\td{other}{take}_sre16\ta", label(speaker == other))
        for speaker, model, other, take in meetings()
        if (speaker < 4) == (other < 4) and (speaker, take) != (1, 0)
    ]
    lists = {
        "docs/sre16_dev_enrollments.tsv": enrolments,
        "docs/sre16_dev_trials.tsv": ["modelid\tsegment\tside", *(pair for pair, _ in trials)],
        "docs/sre16_dev_trial_key.tsv": [
            "modelid\tsegment\tside\ttargettype",
            *map("\t".join, trials),
        ],
        "docs/sre16_dev_segment_key.tsv": segments,
        "metadata/calls.tsv": calls,
        "metadata/call_sides.tsv": sides,
        "metadata/subjects.tsv": [
            "subject_id\tsex",
            *(f"{pin(n)}\t{sex(n).upper()}" for n in SPEAKERS),
        ],
    }
    return write(folder, lists, audio)
