"""The start of a text-dependent system: a lexicon, and first models of its phones."""

from collections.abc import Callable
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from ...cluster.errors import InputError, some_of
from ...kernels.states import Search
from ..data.dataset import Dataset
from ..data.utterances import singly
from ..frontend.sizes import common_size
from ..items import Arrays, Stored, Training
from ..products import Features
from ..stage import File, Input, Stage
from ..ubm.training import require_speech
from ..work import Work
from .background import ChainBackground, chain_statistics_from, clock_of, stored_form
from .coverage import Coverage, refuse_gaps, remarks
from .graphs import Inventory
from .label_files import matched, read_labels
from .lexicon import Lexicon, LexiconSource
from .model import ChainModel
from .model_files import FrontEnd, read_models
from .seeding import EvenShares, LabelledShares, first_chain

SEARCH = Search("forward-backward", beam=500.0)  # 200 loses some best paths in read sentences
WORD_STATES, PHONE_STATES = 8, 3


class Pronunciations(Training, tag="pronunciations"):
    source: LexiconSource

    def train(self, work: Work) -> Arrays:
        return self.source.read().to_arrays()


class FlatStart(Training, tag="flat_start"):
    """Models for the phones of the background's texts, from even shares of each utterance."""

    reads_text = True

    features: Features
    lexicon: Stored
    n_states: int

    def train(self, work: Work) -> Arrays:
        inventory = Inventory().with_phones(self.phones(work), self.n_states)
        chain = first_chain(chain_statistics_from(require_speech(self.totals(inventory, work))))
        return stored_form(ChainModel(chain, inventory, Lexicon()))

    def phones(self, work: Work) -> set[str]:
        return Coverage.of(work.data.background, Lexicon.from_arrays(self.lexicon.arrays)).phones()

    def totals(self, inventory: Inventory, work: Work) -> Arrays:
        shares = EvenShares(self.features, self.lexicon, inventory)
        return work.total(shares, singly(work.data.background))


class LabelledStart(FlatStart, tag="labelled_start"):
    def totals(self, inventory: Inventory, work: Work) -> Arrays:
        labels, unused = matched(read_labels(work.data), inventory)
        if unused:
            work.remark(f"time labels that name no unit were passed over: {some_of(unused, 10)}")
        labelled = [
            each._replace(text=LabelledShares.as_text(labels[each.fingerprint]))
            for each in work.data.background
            if each.fingerprint in labels
        ]
        shares = LabelledShares(self.features, self.lexicon, inventory, clock_of(self.features))
        return work.total(shares, singly(labelled))


class BorrowedStart(FlatStart, tag="borrowed_start"):
    model: ChainModel

    def train(self, work: Work) -> Arrays:
        size = common_size(work, self.features, work.data.background)
        if size not in (None, theirs := self.model.states.n_features):
            raise InputError(
                f"`models` were trained on {theirs} features a frame, and these have {size}. "
                "Use the same feature settings for both corpora."
            )
        phones = self.phones(work)
        if new := sorted(phone for phone in phones if not self.model.inventory.knows(phone)):
            work.remark(f"`models` lack {some_of(new, 10)}, which start flat")
        return stored_form(self.model.with_phones(phones, self.n_states))


def _compare_front_ends(theirs: FrontEnd, ours: FrontEnd, work: Work) -> None:
    if theirs.key == ours.key:
        return
    if differences := [
        f"{name} is {value} there and {ours.settings[name]} here"
        for name, value in theirs.settings.items()
        if ours.settings.get(name, value) != value
    ]:
        raise InputError(
            f"`models` were trained on other features: {'; '.join(differences)}. "
            "Use the same feature settings for both corpora."
        )
    if ours.settings and not theirs.settings:
        raise InputError(
            "`models` were trained on other features, whose settings the file does not give. Use "
            "the same for both corpora, and write the file again with `segvox export models`."
        )
    if not ours.settings:
        work.remark("`models` were trained on features that were made in another way")


class ChainStage(Stage):
    """Compiles each text into a graph of phones or words, and gives those their first HMMs."""

    features: Input[Features]
    """The stage that makes the frames to model, which must set `keep_silence`."""
    lexicon: Literal["words", "english"] | File = "words"
    """The pronunciation lexicon is `words`, which makes each word a unit in any language;
    `english`, which has the phones of the numbers up to 99; or a dictionary file in CMUdict's or
    HTK's format."""
    states: int | None = Field(None, ge=1, le=100)
    """The number of HMM states in each unit. By default, a word has 8 and a phone has 3."""
    missing: Literal["refuse", "skip", "spell"] = "refuse"
    """Rows with no text or with an out-of-vocabulary (OOV) word stop the run under `refuse`. With
    `skip` they are left out of training, and are enrolled and tested without their texts. With
    `spell`, such words' pronunciations are first guessed from their letters."""
    labels: bool = False
    """Whether the models start from time labels instead of a flat start. The labels are the .PHN,
    .lab or .mlf files in the corpus's `labels` column."""
    models: File | None = None
    """A file of another corpus's HMMs to start from, as `segvox export models` writes it. They must
    have been trained with the same feature settings."""
    ergodic_share: float = Field(0, ge=0, le=1)
    """The share of an enrolment's or a test's statistics that comes from decoding it without its
    text, with the states as a GMM. It lets a test hold words that the enrolment lacks."""

    @field_validator("lexicon", mode="wrap")
    @classmethod
    def _names_a_lexicon(cls, value: Any, check: Callable[[Any], Any]) -> Any:
        try:
            return check(value)
        except ValidationError:
            raise ValueError(
                f"there is no file {value}. Give words, english or the path of a dictionary"
            ) from None

    @model_validator(mode="after")
    def _has_one_start(self) -> Self:
        if self.labels and self.models:
            raise ValueError("`labels` and `models` are two ways to start: choose one")
        return self

    def source(self) -> LexiconSource:
        return LexiconSource(str(self.lexicon), spells=self.missing == "spell")

    def check(self, data: Dataset) -> None:
        lexicon = self.source().read()
        if not Coverage.of(data.background, lexicon).by_word:
            raise InputError(
                "no background row has a text, and this system must know what was said. "
                "Fill in the `text` column, or use a text-independent recipe, such as sgmm."
            )
        if self.missing == "refuse":
            refuse_gaps(Coverage.of(data.utterances, lexicon))
        elif not Coverage.of(data.background, lexicon).phones():
            raise InputError("every background text has a word that `lexicon` lacks. Use another.")
        if self.labels:
            read_labels(data)
        if self.models:
            read_models(self.models)

    def run(self, work: Work) -> ChainBackground:
        clock_of(self.features)
        work.expect(rounds=2)
        lexicon = work.keep(Pronunciations(self.source()))
        n_states = self.states or (WORD_STATES if self.lexicon == "words" else PHONE_STATES)
        start = (LabelledStart if self.labels else FlatStart)(self.features, lexicon, n_states)
        n_gaussians = 1
        if self.models:
            model, theirs = read_models(self.models)
            _compare_front_ends(theirs, FrontEnd.of(self.features), work)
            start = BorrowedStart(self.features, lexicon, n_states, model)
            n_gaussians = model.chain.n_gaussians
        unsaid = "refuse" if self.missing == "refuse" else "side by side"
        trained, share = work.keep(start), self.ergodic_share
        return ChainBackground(self.features, trained, SEARCH, lexicon, n_gaussians, unsaid, share)

    def review(self, made: ChainBackground, work: Work) -> None:
        coverage = Coverage.of(work.data.utterances, made.model.lexicon)
        background = {each.name for each in work.data.background}
        for remark in remarks(coverage, background, made.model.inventory.knows):
            work.remark(remark)
