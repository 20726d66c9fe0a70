"""`IncrementalDataset`, against one `Dataset` of the same rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastcf.data.incremental.dataset import IncrementalDataset
from tests.helpers.samples import decode_rows
from tests.helpers.updates import NO_TAG, START_TIME, build_dataset

pytestmark = pytest.mark.kernels

ROW = st.fixed_dictionaries(
    {
        "user": st.integers(0, 4),
        "item": st.integers(0, 4),
        "rating": st.integers(0, 5),
        "tag": st.integers(NO_TAG, 1),
        "time": st.integers(START_TIME, START_TIME + 6),
    }
)
BATCH = st.lists(ROW, min_size=1, max_size=12)


def get_sorted_rows(data):
    return [sorted(table) for table in decode_rows(data)]


@pytest.mark.slow
@settings(max_examples=40)
@given(st.lists(BATCH, min_size=2, max_size=4), st.sampled_from([int, str]))
def test_append_batch_matches_a_dataset_of_all_rows(batches, id_type):
    def convert_rows(rows):
        frame = pd.DataFrame(rows).astype({"user": id_type, "item": id_type})
        # 0 is a rating, however frequent.
        return build_dataset(frame, missing_values={"rating": []})

    expected = convert_rows([row for batch in batches for row in batch])
    actual = IncrementalDataset.from_dataset(convert_rows(batches[0]))
    for batch in batches[1:]:
        actual, _ = actual.append_batch(convert_rows(batch))
    assert get_sorted_rows(actual.merged_dataset) == get_sorted_rows(expected)

    delta = actual.build_delta_dataset()
    replayed, _ = IncrementalDataset.from_dataset(actual.fitted).append_batch(delta)
    assert get_sorted_rows(replayed.merged_dataset) == get_sorted_rows(expected)

    item_codes = np.arange(len(actual.items), dtype=np.int32)
    tag_counts = actual.get_tag_counts("item", item_codes).toarray()
    id_order = np.ix_(np.argsort(actual.items.values), np.argsort(actual.tags.values))
    np.testing.assert_array_equal(tag_counts[id_order], expected.item_tag_counts.toarray())
