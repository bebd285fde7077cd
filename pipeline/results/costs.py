"""Detection costs as users write them."""

from ...cluster.errors import InputError
from ...kernels.evaluation.metrics import COSTS, Costs

# The columns of NIST's keys by which its primary cost is equalised. Each year has some of them.
PARTITIONS = {
    COSTS["sre16"]: ("num_enroll_segs", "language", "sex", "phone_num_match", "source_type"),
    COSTS["sre21"]: ("sex", "source_type_match", "language_match", "phone_num_match"),
}


def parse_costs(text: str) -> Costs:
    """A preset's name, or "MISS,FALSE_ALARM,PRIOR" with one or more priors."""
    try:
        if text.casefold() in COSTS:
            return COSTS[text.casefold()]
        miss, false_alarm, *priors = map(float, text.split(","))
        return Costs(miss, false_alarm, tuple(priors))
    except ValueError:
        raise InputError(
            f"the costs {text!r} are not understood. Name one of {', '.join(COSTS)}; or give the "
            "costs of a miss and a false alarm (above 0) and a target's prior (0 to 1): 10,1,0.01."
        ) from None
