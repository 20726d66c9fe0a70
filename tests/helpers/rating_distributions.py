"""Ratings of one fixed set of pairs, on unusual scales, with outliers, or with a long tail."""

import numpy as np
from hypothesis import strategies as st

import fastcf

USER_COUNT = 150
_MATRIX = fastcf.synthetic(USER_COUNT, 80, 4000).ratings.tocoo()
USERS = _MATRIX.row
ITEMS = _MATRIX.col
STARS = _MATRIX.data.astype(np.float64)
PAIR_COUNT = len(STARS)

SCALED_RATINGS = {
    "half stars": STARS,
    "stars": np.ceil(STARS),
    "1 to 10": 2 * STARS,
    "thumbs": np.sign(STARS - 3.2),
    "percent": 20 * np.ceil(STARS),
    "slider": 4 * STARS - 11 + np.sin(np.arange(PAIR_COUNT)),
    "tiny": STARS * 1e-6,
    "large offset": STARS + 1e4,
    "negative": STARS - 100,
}
TAIL_SAMPLERS = {
    "log-normal": lambda rng: np.ceil(np.exp(STARS + rng.normal(0, rng.uniform(1, 2), PAIR_COUNT))),
    "by user": lambda rng: (
        rng.lognormal(0, 1.3, USER_COUNT)[USERS] * rng.lognormal(0, 0.6, PAIR_COUNT)
    ),
    "Zipf": lambda rng: rng.zipf(rng.uniform(1.8, 3), PAIR_COUNT),
    "geometric": lambda rng: rng.geometric(rng.uniform(0.05, 0.7), PAIR_COUNT),
}


@st.composite
def draw_bounded_ratings(draw):
    """Draw ratings on a bounded scale, and a copy in which up to 20 of them are outliers."""
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    ratings = SCALED_RATINGS[draw(st.sampled_from(list(SCALED_RATINGS)))]
    outlier_count = draw(st.sampled_from([0, 1, 1, 3, 20]))
    distance = np.ptp(ratings) * draw(st.sampled_from([1.5, 10, 25, 1e4, -12, -25, -1e4]))
    candidate_rows = np.arange(PAIR_COUNT)
    if outlier_count == 1:  # replace a median rating, so that both ends of the scale remain
        candidate_rows = np.flatnonzero(ratings == np.sort(ratings)[PAIR_COUNT // 2 + 1])
    outlier = (ratings.max() if distance > 0 else ratings.min()) + distance
    corrupted_ratings = ratings.copy()
    corrupted_ratings[rng.choice(candidate_rows, outlier_count)] = outlier
    return ratings, corrupted_ratings


@st.composite
def draw_long_tailed_ratings(draw):
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    amounts = TAIL_SAMPLERS[draw(st.sampled_from(list(TAIL_SAMPLERS)))](rng)
    return amounts * draw(st.sampled_from([1, 1, 0.01, 60]))
