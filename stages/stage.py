"""What a stage is: checked settings, some of which name other stages, and a `run` method."""

import sys
from collections.abc import Generator, Sequence
from dataclasses import fields
from functools import cache
from pathlib import Path
from types import ModuleType, UnionType
from typing import Annotated, Any, ClassVar, Self, TypeVar, get_args, get_origin, get_type_hints

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
)
from pydantic_core import core_schema

from ..cluster.keys import code_name, count_by_content, key_of, snake_case
from .data.dataset import Dataset
from .items import Computation, Training
from .work import Work

Product = TypeVar("Product")


def _stage_name(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("should be the name of another stage")
    return value.lower()


# Unlike `PlainValidator`, this has pydantic build no schema for the product.
_NAMES_A_STAGE = GetPydanticSchema(
    lambda *_: core_schema.no_info_plain_validator_function(_stage_name)
)

# In a recipe, the name of another stage. By the time of `run`, what that stage made.
Input = Annotated[Product, _NAMES_A_STAGE]


def _existing_file(path: Path, where: ValidationInfo) -> Path:
    folder = (where.context or {}).get(where.field_name, Path())
    if not (found := (folder / path.expanduser()).resolve()).exists():
        raise ValueError(f"there is no {found}")
    count_by_content(found)
    return found


# Relative to the recipe that names it. In a computation's key it counts by its content.
File = Annotated[Path, AfterValidator(_existing_file)]


def _as_cells(given: Any) -> Any:
    """Lists each column's values. None stands for an empty cell."""
    if not isinstance(given, dict | None):
        raise ValueError("it should give columns and their values, as in {sex: f, source: [a, b]}")
    listed = {c: v if isinstance(v, list) else [v] for c, v in (given or {}).items()}
    return {c: ["" if each is None else each for each in values] for c, values in listed.items()}


class Settings(BaseModel):
    """Each field is declared once: its type checks it, and its docstring is its help."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        validate_default=True,
        arbitrary_types_allowed=True,
        defer_build=True,
    )
    version: ClassVar[int] = 1

    @field_validator("*", mode="wrap")
    @classmethod
    def _choices_in_any_case(cls, value: Any, check: ValidatorFunctionWrapHandler) -> Any:
        try:
            return check(value)
        except ValidationError:
            return check(_lowered(value))

    @property
    def key(self) -> str:
        return key_of(code_name(type(self)), dict(self))

    def as_a(self, kind: Any) -> Any:
        """Builds a kernel's dataclass of settings from the fields of the same names."""
        return kind(**{name: getattr(self, name) for name in (each.name for each in fields(kind))})


def _lowered(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(_lowered, value)]
    return value.lower() if isinstance(value, str) else value


class Stage(Settings):
    """One step of a recipe. The first line of a subclass's docstring says what it does.

    Its fields are its settings, each with a docstring for help. One of the type `Input[Kind]` names
    another stage in the recipe, and holds what that stage made by the time of `run`.

    Example:
        >>> from segvox.stages.products import Features
        >>> class Clipped(Features):
        ...     source: Features
        ...     limit: float
        >>> class Clip(Stage):
        ...     features: Input[Features]
        ...     limit: float = 20
        ...     def run(self, work) -> Features:
        ...         return Clipped(self.features, self.limit)
        >>> stage = Clip(features="mfcc", limit=15)
        >>> stage.inputs()
        {'features': ['mfcc']}
        >>> stage.given({"mfcc": Features()}).run(work).limit
        15.0
    """

    # Settings that came after a release, with the values that give what was done before them.
    earlier: ClassVar[dict[str, Any]] = {}
    # Whether it learns only from the rows that name their speaker.
    needs_speakers: ClassVar[bool] = False

    learn_from: Annotated[dict[str, list[str]], BeforeValidator(_as_cells)] = Field(
        {}, exclude=True
    )
    """The rows of the background that the stage learns from, or draws its cohort from, by the
    corpus's columns: `{sex: f, source: [swbd, fisher]}`. By default, it is all of them."""

    def __iter__(self) -> Generator[tuple[str, Any], None, None]:
        """Yields its own settings. `learn_from` is the runner's, and counts in no key."""
        yield from (pair for pair in super().__iter__() if pair[0] != "learn_from")

    @property
    def needs_background(self) -> bool:
        """Whether it cannot run without a background. By default, if its file has a `Training`."""
        names = vars(sys.modules[type(self).__module__]).values()
        return any(isinstance(each, type) and issubclass(each, Training) for each in names)

    @property
    def needs_audio(self) -> bool:
        """Whether it reads the files of the corpus's rows. By default, if it has no inputs."""
        return not self.inputs()

    def check(self, data: Dataset) -> None:
        """Raises InputError, before any stage runs, if the corpus does not suit the settings."""

    def run(self, work: Work) -> Computation:
        """Does the stage's work.

        Args:
            work: The corpus, as `work.data`, and the means to train and to store results.

        Returns:
            What later stages get, such as `Features` or a `Scorer`. A subclass must annotate its
            kind, by which recipes are checked.
        """
        raise NotImplementedError

    def review(self, made: Any, work: Work) -> None:
        """Looks at `made`, which `run` returned, to remark on its trained arrays or refuse them."""

    def chosen(self, made: Any) -> dict[str, Any]:
        """Gives the values that `run` chose for settings, which `recipe-as-run.yaml` then fixes."""
        return {}

    @classmethod
    def product(cls) -> type:
        """Gives the kind of thing that the stage makes, from the annotation of `run`."""
        annotation = get_type_hints(cls.run).get("return")
        kind = get_origin(annotation) or annotation
        if not (isinstance(kind, type) and issubclass(kind, Computation)):
            raise TypeError(
                f"{cls.__name__}.run must say what one kind of thing it makes, as in "
                "`def run(self, work) -> Features:`"
            )
        return kind

    @classmethod
    def check_definition(cls) -> None:
        """Raises for annotations that are missing or name nothing."""
        cls.product()
        cls.input_kinds()

    @classmethod
    @cache
    def input_kinds(cls) -> dict[str, Any]:
        """For each setting that names stages, the kind of thing that they must make."""
        hints = get_type_hints(cls, include_extras=True)
        return {name: kind for name in cls.model_fields if (kind := _input_kind(hints[name]))}

    def inputs(self) -> dict[str, Sequence[str]]:
        """The names of the stages that each such setting holds."""
        values = {setting: getattr(self, setting) for setting in self.input_kinds()}
        return {
            setting: [value] if isinstance(value, str) else value
            for setting, value in values.items()
            if value is not None
        }

    def given(self, products: dict[str, Computation]) -> Self:
        """The stage with what its inputs made in place of their names."""
        update: dict[str, Any] = {}
        for setting, names in self.inputs().items():
            made = tuple(products[name] for name in names)
            update[setting] = made[0] if isinstance(getattr(self, setting), str) else made
        return self.model_copy(update=update)


def _input_kind(hint: Any) -> type | UnionType | None:
    if get_origin(hint) is Annotated and _NAMES_A_STAGE in hint.__metadata__:
        return get_args(hint)[0]
    return next(filter(None, map(_input_kind, get_args(hint))), None)


def stages_in(module: ModuleType) -> dict[str, type[Stage]]:
    """A module's stages by the names that recipes call them: `ReadScores` is `read_scores`."""
    return {
        snake_case(name).removesuffix("_stage"): kind
        for name, kind in vars(module).items()
        if isinstance(kind, type) and issubclass(kind, Stage) and kind.__module__ == module.__name__
    }
