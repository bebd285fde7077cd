"""Reading the YAML file that describes a cluster."""

import pkgutil
import re
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt, ValidationError, model_validator

from ..errors import InputError

# The options of Dask's cluster classes that hold names or other text, whatever it looks like.
TEXT_OPTIONS = {
    *("account", "project", "queue", "walltime", "resource_spec", "name", "job_name", "namespace"),
    *("interface", "image", "env", "hosts", "username", "password", "log_directory"),
    *("local_directory", "job_extra_directives", "job_script_prologue", "worker_extra_args"),
}
TAG = "tag:yaml.org,2002:"
EXAMPLE = "A cluster file has `class`, `options` and `workers`: see docs/clusters.md."


class Range(BaseModel, extra="forbid"):
    minimum: NonNegativeInt = 0
    maximum: PositiveInt

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if self.minimum > self.maximum:
            raise ValueError("the minimum is above the maximum")
        return self


class ClusterFile(BaseModel, extra="forbid"):
    kind: str = Field(alias="class")
    options: dict[str, Any] = {}
    workers: Range | PositiveInt | None = None  # by default, those that the options start


class _Loader(yaml.SafeLoader):
    """Keeps text as text.

    YAML would read the account 0123 as 83, the queue `on` as True, and 12:00:00 as 43200.
    """

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = set()
        for key, value in node.value:
            if (name := str(key.value)) in names:
                raise yaml.MarkedYAMLError(
                    problem=f"{name} is given twice", problem_mark=key.start_mark
                )
            names.add(name)
            if name in TEXT_OPTIONS:
                _keep_as_text(value)
        return super().construct_mapping(node, deep)

    def number_or_text(self, node: yaml.ScalarNode) -> int | str:
        is_decimal = re.fullmatch(r"[-+]?(0|[1-9][\d_]*)", node.value)
        return self.construct_yaml_int(node) if is_decimal else node.value


_Loader.add_constructor(f"{TAG}int", _Loader.number_or_text)


def _keep_as_text(node: yaml.Node) -> None:
    """Marks a value as text, or else each item of a list or mapping."""
    if isinstance(node, yaml.MappingNode):
        items = [value for _, value in node.value]
    else:
        items = node.value if isinstance(node, yaml.SequenceNode) else [node]
    for item in items:
        if isinstance(item, yaml.ScalarNode) and item.tag != f"{TAG}null":
            item.tag = f"{TAG}str"


def read_cluster_file(file: Path) -> ClusterFile:
    """Reads and checks a cluster file. Errors quote no values, since options may hold secrets."""
    try:
        described = ClusterFile.model_validate(yaml.load(file.read_bytes(), _Loader))
        pkgutil.resolve_name(described.kind)
    except OSError as error:
        raise InputError(f"--cluster {file}: {error.strerror}. {EXAMPLE}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{file}, line {line}: {error.problem}. {EXAMPLE}") from None
    except ValidationError as error:
        faults = (": ".join([*map(str, e["loc"][:1]), e["msg"]]) for e in error.errors())
        raise InputError(f"{file}: {'; '.join(faults)}. {EXAMPLE}") from None
    except (ImportError, AttributeError, ValueError, yaml.YAMLError) as error:
        raise InputError(
            f"{file}: {error}. `class` is a dotted name from an installed package, such as "
            "dask_jobqueue.SLURMCluster after `pip install segvox[slurm]`."
        ) from None
    return described
