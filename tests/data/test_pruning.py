"""Dataset.prune, against a k-core computed with pandas."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastcf import Dataset, InputError
from tests.helpers import samples


@pytest.mark.slow
@given(st.integers(0, 1000), st.integers(1, 7), st.integers(1, 6), st.integers(1, 30))
def test_prune_returns_the_largest_core(seed, min_user_count, min_item_count, min_tag_count):
    data = samples.generate_dataset(seed=seed, density=0.2)
    pair_rows, tagging_rows = samples.decode_rows(data)
    pairs = pd.DataFrame(pair_rows, columns=["user", "item", "rating"])
    previous_count = None
    while len(pairs) != previous_count:
        previous_count = len(pairs)
        pairs = pairs[pairs.groupby("user")["user"].transform("size") >= min_user_count]
        pairs = pairs[pairs.groupby("item")["item"].transform("size") >= min_item_count]
    if pairs.empty:
        with pytest.raises(InputError, match="no pairs are left"):
            data.prune(min_user_count, min_item_count, min_tag_count)
        return
    taggings = pd.DataFrame(tagging_rows, columns=["user", "item", "tag"])
    taggings = taggings.merge(pairs[["user", "item"]])
    taggings = taggings[taggings.groupby("tag")["tag"].transform("size") >= min_tag_count]

    core = data.prune(min_user_count, min_item_count, min_tag_count)
    actual_pairs, actual_taggings = samples.decode_rows(core)
    assert actual_pairs == list(pairs.itertuples(index=False, name=None))
    assert actual_taggings == list(taggings.itertuples(index=False, name=None))
    assert core.tag_ids.tolist() == sorted(set(taggings["tag"]))


def test_prune_keeps_repeated_events():
    users, items = np.random.default_rng(0).integers(9, size=(2, 300))
    data = Dataset(interactions=(users, items, np.arange(300)))
    assert data.prune(2, 2).events.time.tolist() == data.events.time.tolist()
