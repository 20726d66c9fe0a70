import numpy as np
import pytest

import fastcf


@pytest.fixture(scope="package")
def full_model():
    """A model with every feature, and far more items than candidates."""
    ratings, tags = next(fastcf.synthetic_parts(300, 900, 9000, 30, 4000))
    times = np.random.default_rng(0).permutation(len(ratings[0]))
    return fastcf.TagBlend(sweeps=8).fit(fastcf.Dataset((*ratings, times), tags=tags))
