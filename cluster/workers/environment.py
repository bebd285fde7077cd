"""What a worker in another process must have in common with its client."""

import sys
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version

from ..errors import ClusterError
from ..keys import key_of
from ..source import AS_IMPORTED

PACKAGES = ("segvox", "numpy", "numba", "soundfile", "soxr")  # all that results depend on
CURE = "Start the workers afresh, from the same environment as the client."


@cache
def software() -> dict[str, str]:
    """Lists versions and a hash of the source, since two checkouts may carry one version."""
    return {
        "Python": "{}.{}".format(*sys.version_info),
        **{name: version(name) for name in PACKAGES},
        "segvox source": key_of(AS_IMPORTED)[:8],
    }


def check_software(clients: Mapping[str, str]) -> None:
    for name, own in software().items():
        if own != clients.get(name):
            raise ClusterError(f"it has {name} {own}, the client has {clients.get(name)}. {CURE}")
