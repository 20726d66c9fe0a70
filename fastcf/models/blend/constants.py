"""`TagBlend`'s tuned constants, chosen on validation rows. A fit stores those that scoring reads.

`python -m benchmarks.sensitivity TagBlend` shows the effect of halving or doubling each one.
"""

# Retrieval.

# The minimum number of candidates for a query.
CANDIDATE_COUNT = 128
# The number of most popular items that are considered for every query.
POPULAR_CANDIDATE_COUNT = 64
# The retrieval score of the most popular item, where a similarity's top item scores about 1.
POPULARITY_PRIOR_WEIGHT = 0.3
# If a filter allows at most this many items, all of them are candidates.
MAX_EXHAUSTIVE_ITEM_COUNT = 2000
# The ALS factors propose PROPOSAL_COUNT more candidates for a history of up to
# MAX_PROPOSAL_HISTORY_LENGTH items that have fewer than PROPOSAL_NEIGHBOR_LIMIT neighbors in total.
PROPOSAL_COUNT = 32
MAX_PROPOSAL_HISTORY_LENGTH = 12
PROPOSAL_NEIGHBOR_LIMIT = 1000
# Proposals scan the item vectors with the largest norms, up to this many values.
MAX_PROPOSAL_VALUE_COUNT = 8_000_000

# Event times.

# In the RECENT and LAST profiles, an event weighs decay ** (number of later events), up to max age.
RECENT_DECAY = 0.8
RECENT_MAX_AGE = 20
LAST_DECAY = 0.3
LAST_MAX_AGE = 4
# A transition between two events of a user weighs TRANSITION_DECAY ** lag, up to MAX_TRANSITION_LAG.
TRANSITION_DECAY = 0.65
MAX_TRANSITION_LAG = 8
# Transitions are counted on at most this many events: each user's latest.
MAX_TRANSITION_EVENT_COUNT = 4_000_000
# An event adds exp(-fraction of all events that are later / TREND_TIME_SCALE) to its item's trend.
TREND_TIME_SCALE = 0.05

# Similarity matrices.

# An item keeps NEIGHBORS_PER_EVENT neighbors per event of the mean item, within the two bounds.
NEIGHBORS_PER_EVENT = 20
MIN_NEIGHBOR_COUNT = 40
MAX_NEIGHBOR_COUNT = 400
# Limits on one matrix: the entries that a top-N for all users visits, and the entries that it has.
MAX_VISITED_ENTRY_COUNT = 500_000_000
MAX_MATRIX_ENTRY_COUNT = 25_000_000
# High-degree users are subsampled until the co-occurring item pairs are within the larger of these.
MAX_COOCCURRENCE_COUNT = 400_000_000
COOCCURRENCES_PER_EVENT = 30
# In the cosine neighbors, a co-occurrence weighs the user's item count to this power.
USER_DEGREE_EXPONENT = -0.5
# SLIM's penalty for an item with one user, in units of the Gram matrix's mean diagonal entry.
SLIM_PENALTY = 14.0
# SLIM regresses an item on SLIM_REGRESSOR_COUNT neighbors, with SLIM_COSINE_COUNT Gram entries each.
SLIM_REGRESSOR_COUNT = 20
SLIM_COSINE_COUNT = 60
# The largest TF-IDF entries that each item and each tag keeps.
MAX_TAGS_PER_ITEM = 48
MAX_ITEMS_PER_TAG = 500
# EASE covers the EASE_ITEM_COUNT most popular items, if they have over MIN_EASE_HEAD_FRACTION of the
# positives. SLIM covers all items, unless that fraction is over MAX_SLIM_HEAD_FRACTION.
EASE_ITEM_COUNT = 3000
MIN_EASE_HEAD_FRACTION = 0.6
MAX_SLIM_HEAD_FRACTION = 0.8
MAX_MEAN_EASE_PENALTY = 600.0
# Up to this many pairs, a second EASE is fitted with the tags, as in `TagEASE`.
MAX_TAG_EASE_PAIR_COUNT = 500_000
# An entry is scaled by these powers of the popularity of its source (row) and target (column) item.
SLIM_SOURCE_EXPONENT = -0.5
SLIM_TARGET_EXPONENT = 0.375
WALK_SOURCE_EXPONENT = -0.5
WALK_TARGET_EXPONENT = 0.25
TRANSITION_SOURCE_EXPONENT = -0.6
TRANSITION_TARGET_EXPONENT = -0.25
TAG_NEIGHBOR_TARGET_EXPONENT = 0.1  # only to break ties

ALS_SWEEPS = 7

# Cold items.

# A cold item's imputed factors, and its imputed similarities other than those from tags, are scaled
# by its popularity relative to its warm neighbors, to these powers.
COLD_FACTOR_EXPONENT = 0.5
COLD_SIMILARITY_EXPONENT = 0.5

# Validation.

# A sampled user holds out HOLDOUT_FRACTION of their events, and at most MAX_HOLDOUT_PER_USER.
HOLDOUT_FRACTION = 0.2
MAX_HOLDOUT_PER_USER = 20
MAX_HOLDOUT_USER_COUNT = 12_000
MAX_HOLDOUT_EVENT_COUNT = 40_000
# By time, each of few users has several queries, for up to this many in total.
TARGET_QUERY_COUNT = 4000
# By time, the label of a held-out basket is this factor times that of the basket before it.
LABEL_DECAY = 0.5
# At random, folds are added until they have this many labels.
TARGET_LABEL_COUNT = 5000
# The similarity matrices of the validation fit are reused if it omitted under these fractions of the
# events and of the users, and from each item at most that fraction of its users or that many users.
MAX_OMITTED_EVENT_FRACTION = 0.01
MAX_AFFECTED_USER_FRACTION = 0.1
MAX_OMITTED_ITEM_FRACTION = 0.1
MAX_OMITTED_USERS = 10
VALIDATION_GIBBS_SWEEPS = 10

# The linear ranker.

# An example's labels are divided by their sum to this power.
LABEL_SUM_EXPONENT = 0.75
# The prior around the default weights is as strong as PRIOR_LABEL_COUNT labels, and weakens in
# proportion once there are over PRIOR_DECAY_LABEL_COUNT.
PRIOR_LABEL_COUNT = 30.0
PRIOR_DECAY_LABEL_COUNT = 1000
# In the prior, a term's standard deviation over the candidates counts as at least this.
MIN_TERM_STD = 0.4
# The log history length at which the term that depends on that length is 0.
REFERENCE_LOG_LENGTH = 3.0
