import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastcf.kernels.ranking.selection import NO_ITEM_LISTS, create_selection
from tests.helpers import naive

pytestmark = pytest.mark.kernels

USER = 5
ITEM = 7


def compute_expected_products(taggings, item_tags, selected_tag):
    """Return each product's (tag_count,) values for the post of USER on ITEM."""
    tag_count = item_tags.shape[1]
    history = taggings[taggings.user == USER]
    times = history.groupby("item").time.min()
    later_counts = times.map(lambda time: (times > time).sum())
    has_selected = history.groupby("item").tag.agg(lambda tags: float(selected_tag in set(tags)))

    item_counts = (item_tags > 0).sum(0)
    idf = np.sqrt(np.log((1 + len(item_tags)) / (1 + item_counts)))
    item_profiles = naive.normalize_row_norms(np.log1p(item_tags) * idf)
    item_similarities = pd.Series(item_profiles @ item_profiles[ITEM])
    shared_counts = (1.0 * (item_tags.T > 0) @ (item_tags > 0)) * (1 - np.eye(tag_count))
    cooccurrences = shared_counts * np.outer(1 / (item_counts + 2), (item_counts + 2) ** -0.25)
    fractions = item_tags[ITEM] / (item_tags[ITEM].sum() + 1)

    def sum_by_tag(post_weights):
        return np.bincount(history.tag, history.item.map(post_weights), tag_count)

    return {
        "item_tags": fractions,
        "user_tags": sum_by_tag(lambda _: 1 / len(times)),
        "last_user_tags": sum_by_tag(0.5**later_counts),
        "recent_user_tags": sum_by_tag(0.9**later_counts),
        "user_tag_activation": sum_by_tag((1 + (times.max() - times) / 1e9) ** -0.5),
        "user_tags_on_similar_items": sum_by_tag(item_similarities),
        "user_tags_with_selected": sum_by_tag(has_selected),
        "item_tag_cooccurrences": fractions @ cooccurrences,
        "selected_tag_cooccurrences": cooccurrences[selected_tag],
    }


def test_products_match_dense_oracle(model):
    data = model.data_
    taggings = pd.DataFrame(data.taggings.to_columns())
    item_tags = naive.count_pairs(taggings.item, taggings.tag, (len(data.items), len(data.tags)))
    selected_tag = taggings.tag[taggings.user == USER].iloc[0]
    expected = compute_expected_products(taggings, item_tags, selected_tag)

    suggester = model.scorer_.tag_suggester
    inputs = suggester.feature_set.compute_candidates(
        create_selection(np.zeros(1, np.int32), np.ones(1, bool), 1, NO_ITEM_LISTS),
        suggester.encode_posts(data.taggings, len(data.users)),
        np.array([USER], np.int32),
        sparse.csr_array(item_tags[[ITEM]]),
        (np.array([0, 1], np.int32), np.array([selected_tag], np.int32), np.ones(1, np.float32)),
        48,
    )
    tags = inputs.candidates.items[0]
    is_compared = (tags >= 0) & (tags != selected_tag)
    assert is_compared.sum() == len(data.tags) - 1
    assert [product.name for product in suggester.feature_set.products] == list(expected)
    for column, (name, values) in enumerate(expected.items()):
        actual = inputs.candidates.feature_values[0, column, is_compared]
        assert_allclose(actual, values[tags[is_compared]], 1e-4, 1e-6, err_msg=name)
