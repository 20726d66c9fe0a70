"""The tuned constants of `TagRec`, selected on validation data.

`python -m benchmarks.sensitivity TagRec` reports the effect of halving or doubling each one.
"""

# The L2 penalty of a user or item with n ratings is BASE + SQRT_COEFFICIENT * sqrt(n) +
# LINEAR_COEFFICIENT * n, and that of its bias is BIAS_PENALTY_FACTOR times as large. The dependence
# on n makes one set of values suitable for 10^2 to 10^8 ratings.
USER_PENALTY_BASE = 3.5
USER_PENALTY_SQRT_COEFFICIENT = 0.5
USER_BIAS_PENALTY_FACTOR = 0.9
ITEM_PENALTY_BASE = 5.0
ITEM_PENALTY_SQRT_COEFFICIENT = 0.9
ITEM_PENALTY_LINEAR_COEFFICIENT = 0.015
ITEM_BIAS_PENALTY_FACTOR = 0.6
# The L2 penalty of a tag with n entries is BASE + LINEAR_COEFFICIENT * n.
TAG_PENALTY_BASE = 60.0
TAG_PENALTY_LINEAR_COEFFICIENT = 0.55
# If the training RMSE, in standard deviations of the ratings, is below this value, all penalties
# are scaled by RMSE / LOW_NOISE_RMSE.
LOW_NOISE_RMSE = 0.55
# That scale is at least MIN_PENALTY_SCALE, and at least MIN_RATINGS_PER_ROW divided by the number of
# ratings per user or item. With fewer ratings, a low training RMSE does not imply low noise.
MIN_RATINGS_PER_ROW = 8
MIN_PENALTY_SCALE = 0.05

# The weights of an entry of the user-tag and item-tag terms, relative to a rating.
USER_TAG_WEIGHT = 3.5
ITEM_TAG_WEIGHT = 100.0
# A term's weight is divided by 1 + (mean number of tags per tagged row) / HALF_WEIGHT_TAG_COUNT.
HALF_WEIGHT_TAG_COUNT = 35

# The logistic link extends beyond each end of the rating scale by this fraction of the scale, so
# that its gradient does not vanish within the scale.
LINK_MARGIN = 0.4
# In standard deviations of the ratings. Larger errors are clipped in the gradient, as in the Huber
# loss, to prevent overshooting.
HUBER_THRESHOLD = 5
# The width of the uniform distribution of the items' initial factors is this value times
# sqrt(12 / max(20, rank)).
INITIAL_FACTOR_RANGE = 1.6

# The initial learning rate of a fit of 10 epochs. It decays linearly to 0.
LEARNING_RATE = 0.41
# For other epoch counts it is multiplied by min((10 / epochs) ** EXPONENT, MAX_LEARNING_RATE_FACTOR).
LEARNING_RATE_EXPONENT = 0.42
MAX_LEARNING_RATE_FACTOR = 1.2
# The learning rates of the biases and of the tag vectors, relative to that of the factors.
BIAS_LEARNING_RATE_FACTOR = 0.2
TAG_LEARNING_RATE_FACTOR = 0.02
# The learning rate of a row with n entries is multiplied by (1 + n / SCALE) ** -EXPONENT, which
# reduces the gradient noise of high-degree rows.
DEGREE_DAMPING_SCALE = 150
DEGREE_DAMPING_EXPONENT = 0.65

# The default epoch count is MIN_EPOCHS * (REFERENCE_RATING_COUNT / rating_count) ** EXPONENT,
# clipped to [MIN_EPOCHS, MAX_EPOCHS].
MIN_EPOCHS = 6
MAX_EPOCHS = 60
REFERENCE_RATING_COUNT = 9e6
EPOCH_COUNT_EXPONENT = 0.6

# A shard receives the other shards' updates one epoch late, so each doubling of the shard count
# raises the minimum epoch count by this value.
EPOCHS_PER_SHARD_DOUBLING = 3
# Approximate second derivative of one rating's loss with respect to one factor, used to merge the
# shards' updates. With half this value, a fit on 16 shards overshoots.
LOSS_CURVATURE = 0.12
