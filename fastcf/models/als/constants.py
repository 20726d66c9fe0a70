"""The tuned constants of `TagALS`, selected on validation data.

`python -m benchmarks.sensitivity TagALS` reports the effect of halving or doubling each one.
"""

# Conjugate-gradient steps per row in a sweep, starting from the row's previous vector.
CG_STEPS = 2
# Conjugate-gradient steps for a folded-in user, starting from zero. Stored in `AlsObjective`.
FOLD_IN_CG_STEPS = 6
# Mean squared norm of the fixed vectors over a row's entries, relative to the mean over all fixed
# vectors. It exceeds 1 because popular items have larger norms and more entries. It scales the
# diagonal preconditioner, and is stored in `AlsObjective`.
ENTRY_SQUARED_NORM_RATIO = 4
# Root-mean-square norm of the items' random initial vectors.
INITIAL_NORM = 0.1

# The default `background` is min(SCALE * density ** EXPONENT, MAX_UNOBSERVED_WEIGHT).
UNOBSERVED_WEIGHT_SCALE = 3.5
UNOBSERVED_WEIGHT_EXPONENT = 0.8
MAX_UNOBSERVED_WEIGHT = 0.3
# The default `penalty` is min(PENALTY_SCALE / sqrt(row_count * item_count), MAX_PENALTY).
PENALTY_SCALE = 80.0
MAX_PENALTY = 0.014

# Accuracy nearly always increases with the rank, so the default `rank` is the largest of RANKS for
# which entry_count * rank (time) and (row_count + item_count) * rank (memory) are within the limits.
RANKS = (32, 64, 128, 256)
MAX_ENTRY_FACTOR_PRODUCT = 1_000_000_000
MAX_PARAMETER_COUNT = 80_000_000
# That rank is halved, down to MIN_RANK, until min(row_count, item_count) / rank reaches this value.
MIN_ROWS_PER_FACTOR = 4
MIN_RANK = 4
