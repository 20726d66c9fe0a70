"""The tuned constants of cold start, chosen on validation rows.

`python -m benchmarks.sensitivity cold_start` shows the effect of halving or doubling each one.
"""

import math
from typing import Self

from fastcf.utils.records import Record
from fastcf.utils.validation import validate_field

# The number of warm neighbors from which a cold item is imputed.
NEIGHBOR_COUNT = 20
# The search for those neighbors reads the histories of at most this many of the item's users.
MAX_SAMPLED_USERS = 256
# A neighbor's weight is proportional to its similarity to this power.
SIMILARITY_POWER = 3.0
# A cold item's relative popularity is its positive count over its neighbors' mean count, with this
# pseudocount added to both.
POPULARITY_SMOOTHING = 1.0
# An imputed score is multiplied by SCORE_GAIN * relative_popularity ** POPULARITY_POWER. The gain
# compensates for averaging, which lowers the highest scores.
POPULARITY_POWER = 0.4
SCORE_GAIN = 1.2
# `ImputationScorer` counts a neighbor only if it is among this many top items of the user.
CANDIDATE_COUNT = 200


class ColdStartSettings(Record, stored_as="cold_start_settings"):
    """The values that this module's constants had when a model was fitted."""

    neighbor_count: int
    max_sampled_users: int
    similarity_power: float
    popularity_smoothing: float
    popularity_power: float
    score_gain: float
    candidate_count: int

    @classmethod
    def from_defaults(cls) -> Self:
        return cls(
            neighbor_count=NEIGHBOR_COUNT,
            max_sampled_users=MAX_SAMPLED_USERS,
            similarity_power=SIMILARITY_POWER,
            popularity_smoothing=POPULARITY_SMOOTHING,
            popularity_power=POPULARITY_POWER,
            score_gain=SCORE_GAIN,
            candidate_count=CANDIDATE_COUNT,
        )

    def __post_init__(self) -> None:
        for name in self.__dataclass_fields__:
            value = getattr(self, name)
            validate_field(0 < value < math.inf, name, "positive and finite", value)
