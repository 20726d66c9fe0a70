import numpy as np
import pandas as pd
import pytest

import fastcf


@pytest.fixture(scope="package")
def taggings():
    """A post has its item's topic and that topic's partner, and often its user's word."""
    rng = np.random.default_rng(0)
    rows = []
    for user in range(80):
        for item in rng.choice(60, 12, replace=False):
            tags = [f"topic {item % 10}", f"partner {item % 10}"]
            if rng.random() < 0.8:
                tags.append(f"word {user % 20}")
            time = 1_700_000_000 + int(rng.integers(20)) * 1000
            rows += [(user, item, tag, time) for tag in tags]
    return pd.DataFrame(rows, columns=["user", "item", "tag", "time"])


@pytest.fixture(scope="package")
def split(taggings):
    return fastcf.Dataset(tags=taggings, item_names={3: "=Three"}).split(last=1)


@pytest.fixture(scope="package")
def model(split):
    return fastcf.TagBlend(rank=4).fit(split[0])
