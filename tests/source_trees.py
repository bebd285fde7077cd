"""Small folders laid out as the real corpora are, filled with synthetic voices."""

from functools import cache
from itertools import product

import numpy as np
import soundfile
from audio_files import pcm_sphere, write_m4a
from runs import read_rows

SPEAKERS = range(6)  # the odd ones are women
TAKES = range(4)
PROMPTS = ("26_81_57", "57_26_81")


class Trees:
    def __init__(self, synthetic_corpus, folder):
        self.corpus, self.folder = synthetic_corpus, folder
        self.voices = {}  # of each file, the speaker on each channel

    def speech(self, speaker, take):
        return _takes(self.corpus)[speaker][take]

    def text(self, name, *lines):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
        return path

    def audio(self, name, *channels, form=None):
        """`channels` are (speaker, take). Without a `form`, it is mu-law SPHERE or as named."""
        path, sides = self.text(name), [self.speech(*channel) for channel in channels]
        samples = np.stack([np.resize(side, max(map(len, sides))) for side in sides], axis=1)
        self.voices[str(path)] = [speaker for speaker, _ in channels]
        if form in ("pcm", "shorten"):
            path.write_bytes(pcm_sphere(samples, shortened=form == "shorten"))
        elif path.suffix.lower() == ".sph":
            soundfile.write(path, samples, 8000, format="NIST", subtype="ULAW")
        elif path.suffix == ".m4a":
            write_m4a(path, samples, rate=8000)
        else:
            soundfile.write(path, samples, 8000)
        return path

    def folders(self, top="voices", speakers=SPEAKERS):
        for speaker, take in product(speakers, TAKES):
            name = f"{top}/{speaker:03}/day{take // 2}/phone/{take}.{('wav', 'flac')[take % 2]}"
            self.audio(name, (speaker, take))
        return self.folder / top

    def kaldi(self):
        """Calls with two sides, each cut in two by `segments`, through the usual commands."""
        recordings, segments, speakers = [], [], []
        for first, take in product(SPEAKERS[::2], TAKES[::2]):
            call = f"audio/call{first}{take}.sph"
            self.audio(call, (first, take), (first + 1, take))
            for side, command in enumerate(
                [f"/opt/sph2pipe -f wav -p -c 1 {call} |", f"sox {call} -t wav - remix 2 |"]
            ):
                name = f"call{first}{take}-{'AB'[side]}"
                recordings.append(f"{name} {command}")
                segments += [f"{name}-1 {name} 0.00 0.90", f"{name}-2 {name} 0.90 -1"]
                speakers += [f"{name}-{part} s{first + side}" for part in (1, 2)]
        self.text("data/all/wav.scp", *recordings)
        self.text("data/all/segments", *segments)
        self.text("data/all/utt2spk", *speakers)
        self.text("data/all/spk2gender", *(f"s{n} {'mf'[n % 2]}" for n in SPEAKERS))
        return self.folder / "data/all"

    def calls(self):
        """Number, then (speaker, take) of side A and of side B. Callers change sides."""
        for number, (first, take) in enumerate(product(SPEAKERS[::2], TAKES[:3]), 1):
            yield number, *[(first, take), (first + 1, take)][:: (-1) ** take]

    def switchboard(self):
        lines = []
        for number, *sides in self.calls():
            self.audio(f"swb1/swb1_d{number % 2 + 1}/data/sw0{2000 + number}.sph", *sides)
            lines += [
                f'{2000 + number}, "{side}", {1000 + caller}, "5550100", 5, 303, "a, b", "Y"'
                for side, (caller, _) in zip("AB", sides, strict=True)
            ]
        self.text("swb1/docs/call_con_tab.csv", *lines)
        callers = [f'{1000 + n}, 32, "N", "{("MALE", "FEMALE")[n % 2]}", 1954' for n in SPEAKERS]
        self.text("swb1/docs/caller_tab.csv", *callers)
        return self.folder / "swb1"

    def nist_2003(self, top="sre03", speakers=SPEAKERS):
        """A file for each model; an index line is a segment and its models; a key of speakers."""
        key = []
        for sex, folder in enumerate(["male", "female"]):
            models = {speaker: str(5000 + n) for n, speaker in enumerate(speakers) if n % 2 == sex}
            index = []
            for speaker, model in models.items():
                self.audio(f"{top}/train/{folder}/{model}.sph", (speaker, 0))
                for take in (2, 3):
                    segment = f"g{'abcdefghijkl'[speaker]}{'abcd'[take]}a"
                    self.audio(f"{top}/test/{folder}/{segment}.sph", (speaker, take))
                    index.append(" ".join([segment, *models.values()]))
                    key.append(f"{segment} {folder[0].upper()} 30.1 {model}")
            self.text(f"{top}/test/{folder}/detect1.ndx", *index)
        self.text(f"{top}/doc/truth.txt", *key)
        return self.folder / top

    def nist_2008(self):
        """Two-channel segments, and two models of each speaker that share a call."""
        training, index, key = {0: [], 1: []}, [], ["model_id,segment_id,channel,trial_type,1,2"]
        for speaker in SPEAKERS:
            first, side = speaker // 2 * 2, "AB"[speaker % 2]
            for take, part in enumerate(["train/data/short2"] * 2 + ["test/data/short3"]):
                self.audio(f"sre08/{part}/t{first}{take}.sph", (first, take), (first + 1, take))
            calls = [f"t{first}{take}.sph:{side}" for take in (0, 1)]
            training[speaker % 2] += [f"1{speaker} {calls[0]}", f"2{speaker} {','.join(calls)}"]
            for kind, other in product("12", SPEAKERS[speaker % 2 :: 2]):
                label = "target" if other == speaker else "nontarget"
                index.append(f"{kind}{other} {'mf'[speaker % 2]} t{first}2.sph:{side}")
                key.append(f"{kind}{other},t{first}2,{side.lower()},{label},N,Y")
        self.text("sre08/train/male/short2.trn", *training[0])
        self.text("sre08/train/female/short2.trn", *training[1])
        self.text("sre08/trials/short2-short3.ndx", *index)
        self.text("sre08/keys/trial-keys/NIST_SRE08_short2-short3.trial.key", *key)
        return self.folder / "sre08"

    def yoho(self):
        for speaker, take in product(SPEAKERS, TAKES):
            part, session = ("enroll", 1) if take < 2 else ("verify", 528 + speaker)
            name = f"yoho/{part}/{101 + speaker}/{session}/{PROMPTS[take % 2]}.wav"
            self.audio(name, (speaker, take), form="shorten" if speaker == 0 else "pcm")
        return self.folder / "yoho"

    def timit(self):
        for speaker, take in product(SPEAKERS, TAKES):
            part, name = "TRAIN" if speaker < 2 else "TEST", ("SA1", "SA2", "SI7", "SX442")[take]
            stem = f"TIMIT/{part}/DR8/{'MF'[speaker % 2]}AAA{speaker}/{name}"
            self.audio(f"{stem}.WAV", (speaker, take), form="pcm")
            self.text(f"{stem}.TXT", "0 9000 Don't ask, please.")
            self.text(f"{stem}.PHN", "0 2214 h#")
        return self.folder / "TIMIT"

    def voxceleb(self):
        def clip(speaker, take):
            return f"id1000{speaker}/-video_{speaker}_0{take // 2}/0000{take % 2 + 1}"

        for speaker, take in product(SPEAKERS, TAKES):
            part, suffix = ("dev/aac", "m4a") if speaker < 2 else ("test/wav", "wav")
            self.audio(f"vox/{part}/{clip(speaker, take)}.{suffix}", (speaker, take))
        pairs = product(SPEAKERS[2:], SPEAKERS[2:], [(0, 2), (2, 1)])
        lines = [f"{int(a == b)} {clip(a, i)}.wav {clip(b, j)}.wav" for a, b, (i, j) in pairs]
        self.text("vox/veri_test.txt", *lines)
        people = [f"id1000{n}\tVoice_{n}\t{'mf'[n % 2]}\tnone\tdev" for n in SPEAKERS]
        self.text(
            "vox/vox1_meta.csv", "VoxCeleb1 ID\tVGGFace1 ID\tGender\tNationality\tSet", *people
        )
        return self.folder / "vox"


@cache
def _takes(corpus):
    """For each speaker four recordings, from two sessions."""
    takes = {}
    for row in read_rows(corpus / "utterances.tsv"):
        samples, _ = soundfile.read(corpus / row["path"], dtype="int16")
        takes.setdefault(row["speaker"], []).append(samples)
    return [each[:4] for each in takes.values() if len(each) >= 4]
