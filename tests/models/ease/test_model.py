"""The fit of `TagEASE`, and its search for settings."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastcf
from benchmarks import datasets
from fastcf import Dataset, TagEASE
from fastcf.models.ease import constants as tuned
from tests.helpers import naive, samples

ITEM_COUNT = 70
DATA, POSITIVES, _, ITEM_TAG_COUNTS = samples.generate_implicit_dataset(
    users=37, items=ITEM_COUNT, tags=25
)
CEASE_SETTINGS = {"plain_share": 0, "own_weight": 0, "popularity": 0, "weighting": False}
# With own_weight=0 in addition, these settings disable the search.
FIXED_SETTINGS = {"penalty": 3, "tag_weight": 2, "plain_share": 0.4, "popularity": 0.2}


def fit_and_compute_precision(model, train, test):
    return fastcf.evaluate(model.fit(train), test, "precision")["precision@10"]


def generate_disjoint_communities(community_count, community_size):
    """Return a data set whose communities have no user, item or tag in common."""
    pairs = []
    taggings = []
    for index in range(community_count):
        tables = samples.generate_tables(
            users=community_size, items=community_size, tags=6, seed=index
        )
        pairs.append(np.array(tables["ratings"][:2]) + community_size * index)
        taggings.append(np.array(tables["tags"]) + community_size * index)
    return Dataset(interactions=tuple(np.hstack(pairs)), tags=tuple(np.hstack(taggings)))


@pytest.mark.parametrize("tag_weight", [0, 0.5])
def test_unweighted_settings_reduce_to_ease_and_cease(tag_weight):
    matrix = np.vstack([POSITIVES, tag_weight**0.5 * (ITEM_TAG_COUNTS.T > 0)])
    expected = POSITIVES @ naive.solve_ease(matrix, 8)
    model = TagEASE(penalty=8, tag_weight=tag_weight, **CEASE_SETTINGS).fit(DATA)
    assert_allclose(samples.score_all_pairs(model), expected, atol=1e-4)


@pytest.mark.slow
def test_blockwise_solve_is_exact_if_blocks_contain_whole_communities():
    data = generate_disjoint_communities(community_count=5, community_size=20)

    def compute_scores(**solver_settings):
        model = TagEASE(own_weight=0.3, **FIXED_SETTINGS, **solver_settings)
        return samples.score_all_pairs(model.fit(data))

    exact_scores = compute_scores()
    large_block_scores = compute_scores(exact_items=0, block_items=60)
    small_block_scores = compute_scores(exact_items=0, block_items=9)
    communities = np.arange(100) // 20
    is_same_community = np.equal.outer(communities, communities)
    assert np.abs(large_block_scores - exact_scores)[is_same_community].max() <= 1e-4
    assert np.abs(small_block_scores - exact_scores)[is_same_community].max() > 0.01


def test_recommend_ranks_items_with_only_tags():
    users, items = np.nonzero(np.arange(20)[:, None] % 2 == np.arange(10) % 2)
    data = Dataset(interactions=(users, items), item_tags=(range(12), ["even", "odd"] * 6))
    assert TagEASE().fit(data).recommend([0, 1], n=1).item.tolist() == [10, 11]


@pytest.mark.slow
def test_search_increases_gain_and_preserves_fixed_settings():
    model = TagEASE(own_weight=0.2).fit(fastcf.synthetic(400, 200, 8000))
    gains = [row["validation_gain"] for row in model.history_]
    assert len(gains) > 1
    assert (np.diff(gains) > 0).all()
    assert model.settings_["own_weight"] == 0.2


def test_pruning_retains_weights_of_largest_magnitude(monkeypatch):
    model = TagEASE(own_weight=0, **FIXED_SETTINGS)
    dense_weights = model.fit(DATA).scorer_.weights[:ITEM_COUNT, :ITEM_COUNT]
    monkeypatch.setattr(tuned, "MAX_DENSE_WEIGHTS", 0)
    monkeypatch.setattr(tuned, "MAX_DENSE_WEIGHTS_PER_PAIR", 0)
    monkeypatch.setattr(tuned, "PRUNED_WEIGHT_COUNT", 1000)
    pruned_weights = model.fit(DATA).scorer_.weights[:ITEM_COUNT].toarray()

    keep_mask = pruned_weights != 0
    assert np.count_nonzero(keep_mask) == pytest.approx(1000, abs=5)
    assert_allclose(pruned_weights[keep_mask], dense_weights[keep_mask])
    magnitudes = np.abs(dense_weights)
    assert magnitudes[keep_mask].min() > 0.999 * magnitudes[~keep_mask].max()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dataset_name", "min_ratio"), [("lastfm", 1.1), ("movietags", 1.1), ("delicious", 0.98)]
)
def test_precision_on_real_data_relative_to_cease(real_data, dataset_name, min_ratio):
    train_taggings, test_pairs = datasets.load_folksonomy_split(dataset_name, 0.2, 1)
    train = Dataset(tags=train_taggings)
    test = Dataset(interactions=test_pairs)
    cease_precision = max(
        fit_and_compute_precision(TagEASE(500, tag_weight, **CEASE_SETTINGS), train, test)
        for tag_weight in (0.1, 1)
    )
    assert fit_and_compute_precision(TagEASE(), train, test) > min_ratio * cease_precision
