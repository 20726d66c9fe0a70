"""The tuned constants of `TagEASE`, selected on validation data.

`python -m benchmarks.sensitivity TagEASE` reports the effect of halving or doubling each one.
"""

# An item's ridge penalty is proportional to its diagonal Gram entry raised to this exponent, so the
# weights of popular items are shrunk more.
PENALTY_EXPONENT = 0.35
# An item's tag profile is multiplied by its popularity raised to this exponent, which keeps its
# norm comparable to that of the item's user columns.
TAG_POPULARITY_EXPONENT = 0.55
# Maximum number of tags in a user's profile. The tags with the most users are selected.
MAX_PROFILE_TAGS = 2048
# Approximate number of users from whom the norm of a component's scores is estimated.
NORM_SAMPLE_SIZE = 300

# Each validation fold of the search is restricted to the most popular items and a sample of users.
MAX_SEARCH_ITEMS = 3000
MAX_SEARCH_USERS = 1500
# Folds are added until they hold TARGET_VALIDATION_PAIRS held-out pairs or there are MAX_FOLDS.
# With fewer than MIN_VALIDATION_PAIRS in total, the search is skipped.
TARGET_VALIDATION_PAIRS = 8000
MIN_VALIDATION_PAIRS = 100
MAX_FOLDS = 4
# The gain of a held-out pair at zero-based rank r is (1 + r / GAIN_RANK_SCALE) ** -2.
GAIN_RANK_SCALE = 30
# A new value is accepted if the mean gain increases by more than this number of standard errors.
MIN_GAIN_STANDARD_ERRORS = 0.5

# Dense weights are pruned to the PRUNED_WEIGHT_COUNT largest in magnitude if their number exceeds
# both MAX_DENSE_WEIGHTS and MAX_DENSE_WEIGHTS_PER_PAIR * pair_count. The second limit exists because
# long histories are scored faster on dense rows.
MAX_DENSE_WEIGHTS = 14_000_000
MAX_DENSE_WEIGHTS_PER_PAIR = 20
PRUNED_WEIGHT_COUNT = 8_500_000

# For the blockwise solver: the neighbors per item in the graph from which the blocks are formed,
# and the total number of weights that are stored.
BLOCK_NEIGHBOR_COUNT = 50
MAX_BLOCKWISE_WEIGHTS = 40_000_000
