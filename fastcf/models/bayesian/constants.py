"""The tuned constants of `BayesianTagRec`, selected on validation data.

`python -m benchmarks.sensitivity BayesianTagRec` reports the effect of halving or doubling each one.
"""

# The default sweep count is MIN_SWEEPS * sqrt(REFERENCE_RATING_COUNT / size), clipped to
# [MIN_SWEEPS, MAX_SWEEPS], where size = rating_count + ITEM_COST_IN_RATINGS * item_count.
MIN_SWEEPS = 40
MAX_SWEEPS = 200
REFERENCE_RATING_COUNT = 9e6
ITEM_COST_IN_RATINGS = 20
# Fraction of the sweeps whose samples are excluded from the posterior estimates.
BURN_IN_FRACTION = 0.25
# Coefficient of Adler's over-relaxation, which is used only if a vector is sampled in several blocks.
OVER_RELAXATION = 0.6
# Zero-based index of the first over-relaxed sweep. Earlier samples depend on the initial values.
OVER_RELAXATION_FIRST_SWEEP = 3
# With more sweeps, the coefficient is multiplied by this value / sweep_count, because a long chain
# does not benefit from over-relaxation.
FULL_OVER_RELAXATION_MAX_SWEEPS = 80
# SGD epochs that initialize the item vectors. They cost less than the burn-in that they replace.
WARM_START_EPOCHS = 5

# Numbers of features from the item-item co-rating matrix and from the item-tag matrix.
CO_RATING_DIMENSIONS = 48
TAG_DIMENSIONS = 16
# Steps of the subspace iteration that computes those features.
SUBSPACE_ITERATIONS = 2
# The features of a row without ratings are imputed as the mean over the rated rows whose rating
# count is at most this quantile.
IMPUTATION_QUANTILE = 0.2
# In the activity features of a folded-in user, the rating count is at least this quantile of the
# fitted users' counts.
MIN_ACTIVITY_QUANTILE = 0.02

# Prior scales, in units of the ratings' variance, for the variance that the intercept's feature group
# adds to a vector element, that any other group adds, and that the features leave unexplained.
INTERCEPT_GROUP_VARIANCE = 0.1
GROUP_VARIANCE = 0.003
RESIDUAL_VARIANCE = 0.3
# Precision of the vectors about their prior means in the first sweep.
INITIAL_PRECISION = 10.0

# Fraction of the between-sweep variance of the conditional means that is added to the posterior
# variance. The remainder is a joint rotation of the user and item factors, which leaves predictions
# unchanged. It is calibrated for nominal coverage of the intervals from predict_std.
BETWEEN_SWEEP_VARIANCE_FRACTION = 0.55
# The same for sampling in blocks, where a conditional mean also varies with the other blocks' samples.
BLOCKED_BETWEEN_SWEEP_VARIANCE_FRACTION = 0.7
# The noise is constrained to be nearly homoscedastic if the most frequent rating value has a relative
# frequency between these bounds, as 0 has in click data. Rows with only that value would otherwise get
# a noise variance near 0 and bias all predictions toward it. Above the upper bound that value is an
# accurate prediction, and homoscedastic noise would overfit the remaining ratings.
HOMOSCEDASTIC_MIN_MODE_FRACTION = 0.75
HOMOSCEDASTIC_MAX_MODE_FRACTION = 0.985

# The temporal effects are refitted after these fractions of the sweeps.
TEMPORAL_UPDATE_FRACTIONS = (0.1, 0.2)
# The shortest half-life of a user's temporal bias is this quantile of the positive intervals between
# a user's consecutive ratings.
MIN_HALF_LIFE_QUANTILE = 0.05
# Weight, in pairs of ratings, of the prior that all process variances are 0.
PRIOR_PAIR_COUNT = 300.0
# Minimum number of ratings for an item to have a drift.
MIN_DRIFT_RATING_COUNT = 20
# An item's drift is constant within each of this number of periods, which have equal rating counts.
PERIOD_COUNT = 16
# Half-life of the autocorrelation of an item's drift, in periods.
DRIFT_HALF_LIFE = 8.0
# Fraction of the users' temporal biases that is subtracted from the sampler's ratings. Users rate
# similar items in one session, so the remainder also carries preferences, which a prediction without
# a timestamp needs.
SUBTRACTED_USER_BIAS_FRACTION = 0.15
# Multiplier of the process variances. They are estimated from the residuals, which underestimates
# them, because the factors have fitted part of the temporal effects.
PROCESS_VARIANCE_INFLATION = 2.7
