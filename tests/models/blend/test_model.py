from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastcf
from benchmarks import evaluation_cases
from fastcf import Dataset, InputError, TagBlend
from fastcf.models.blend import constants
from fastcf.models.blend.features import ColumnType
from fastcf.models.blend.similarity_matrices import subsample_high_degree_users
from fastcf.models.blend.tagging import constants as tagging_constants
from tests.helpers import samples


def generate_cycle_log():
    """Return (user, item, time) columns in which users mostly follow one cycle of items; and it."""
    user_count, item_count, step_count = 400, 600, 12
    rng = np.random.default_rng(0)
    follows_cycle = rng.random((user_count, step_count)) < 0.8
    moves = np.where(follows_cycle, 1, rng.integers(item_count, size=follows_cycle.shape))
    moves[:, 0] = rng.integers(item_count, size=user_count)
    cycle = rng.permutation(item_count)
    users, times = np.indices(moves.shape).reshape(2, -1)
    return (users, cycle[moves.cumsum(1).ravel() % item_count], times), cycle


def compute_ndcg(model, test):
    return fastcf.evaluate(model, test, "ndcg")["ndcg@10"]


@pytest.fixture(scope="module")
def cycle_model():
    return TagBlend().fit(Dataset(interactions=generate_cycle_log()[0]))


@pytest.mark.slow
def test_slim_replaces_ease_if_head_items_are_rare(monkeypatch):
    (users, items, _), _ = generate_cycle_log()
    train, test = Dataset(interactions=(users, items)).split(per_user=True)
    default_ndcg = compute_ndcg(TagBlend().fit(train), test)
    monkeypatch.setattr(constants, "EASE_ITEM_COUNT", 50)
    model = TagBlend().fit(train)
    assert model.scorer_.feature_set.features[0].matrices.keys() == {"neighbors", "slim"}
    assert compute_ndcg(model, test) > 0.95 * default_ndcg


def test_predict_requires_ratings(cycle_model, full_model):
    with pytest.raises(InputError, match="predict requires training ratings"):
        cycle_model.predict(1, 2)
    metrics = fastcf.evaluate(cycle_model, full_model.data_, exclude_seen=False)
    assert "ndcg@10" in metrics
    assert "rmse" not in metrics


def test_predict_equals_bayesian_tagrec(full_model):
    reference = fastcf.BayesianTagRec(sweeps=8).fit(full_model.data_)
    pairs = [1, 2, -1], [3, -1, 4]
    delta = Dataset(([999, 1], [2, 9999], [1, 5]))
    model_pairs = (full_model, reference), (full_model.fold_in(delta), reference.fold_in(delta))
    for actual, expected in model_pairs:
        assert_array_equal(actual.predict(*pairs), expected.predict(*pairs))
        assert_array_equal(actual.predict_std(*pairs), expected.predict_std(*pairs))
    metrics = fastcf.evaluate(full_model, full_model.data_, exclude_seen=False)
    assert {"rmse", "ndcg@10"} <= metrics.keys()


def test_recommend_for_uses_item_order(cycle_model):
    _, cycle = generate_cycle_log()
    hits = []
    for first in range(0, 280, 7):
        second = first + 300
        for indices in ([first, second], [second, first], [first, second, first]):
            top_item = cycle_model.recommend_for(cycle[indices], n=1).item[0]
            hits.append(top_item == cycle[indices[-1] + 1])
    assert np.mean(hits) > 0.9


@pytest.mark.slow
def test_fold_in_extends_histories_and_changes_no_item():
    (users, items, times), _ = generate_cycle_log()
    is_fitted = times < 11
    model = TagBlend().fit(
        Dataset(interactions=(users[is_fitted], items[is_fitted], times[is_fitted]))
    )
    is_new = ~is_fitted & (users < 100) & np.isin(items, model.data_.item_ids)
    folded = model.fold_in(Dataset(interactions=(users[is_new], items[is_new], times[is_new])))
    other_users = range(100, 400)
    samples.assert_same_recommendations(folded.recommend(other_users), model.recommend(other_users))
    user = users[is_new][0]
    assert_array_equal(folded.recommend(user).item, model.recommend_for(items[users == user]).item)


def test_fold_in_treats_untimed_events_as_latest(cycle_model):
    _, cycle = generate_cycle_log()
    folded = cycle_model.fold_in(Dataset(interactions=(np.arange(50), cycle[:500:10])))
    assert np.mean(folded.recommend(range(50), 1).item == cycle[1:500:10]) > 0.7


def test_cold_item_does_not_inherit_popularity(full_model):
    popular_item = full_model.recommend(-1).item[0]
    tags = [tag.id for tag in full_model.top_tags(item=popular_item)]
    folded = full_model.fold_in(Dataset(item_tags=([9999] * len(tags), tags)))
    nonzero_columns = {
        item: {reason.id for reason in folded.explain(3, item).signals if reason.weight}
        for item in (popular_item, 9999)
    }
    assert nonzero_columns[popular_item] & {"popularity", "is_cold"} == {"popularity"}
    assert nonzero_columns[9999] & {"popularity", "is_cold"} == {"is_cold"}


def test_filters_apply_before_retrieval(full_model):
    ranking = full_model.recommend(3, 10**6)
    assert len(ranking) == len(full_model.data_.items) - full_model.data_.pairs[[3]].nnz
    assert len(full_model.recommend(3, 200)) == 200
    assert_array_equal(full_model.recommend(3).item, ranking.item[:10])
    for filters in ({"candidates": ranking.item[-100:]}, {"exclude": ranking.item[:-100]}):
        actual = full_model.recommend(3, **filters)
        assert_array_equal(actual.item, ranking.item[-100:-90])
        assert_array_equal(actual.score, ranking.score[-100:-90])
    candidates = ranking.item[-400:]
    assert_array_equal(full_model.recommend(3, 30, candidates=candidates).item, candidates[:30])
    unfiltered = full_model.recommend(4, candidates={3: candidates})
    samples.assert_same_recommendations(unfiltered, full_model.recommend(4))


@pytest.mark.slow
@pytest.mark.parametrize("are_items_shared", [False, True])
def test_cold_items_are_listed_if_validation_favors_them(are_items_shared):
    """Each user has five items of one topic, which other users either also have, or never have."""
    users = np.arange(300).repeat(5)
    topics = users % 30
    if are_items_shared:
        offsets = np.random.default_rng(0).random((300, 15)).argsort(1)[:, :5].ravel()
    else:
        offsets = users // 30 * 5 + np.tile(np.arange(5), 300)
    items = 100 * topics + offsets
    data = Dataset(interactions=(users, items), item_tags=(np.arange(3000), np.arange(3000) // 100))
    recommendations = TagBlend().fit(data).recommend(n=5)
    assert np.mean(recommendations.item // 100 == recommendations.user % 30) > 0.95
    cold_fraction = np.mean(~np.isin(recommendations.item, items))
    assert cold_fraction < 0.05 if are_items_shared else cold_fraction > 0.8


def test_explain_sums_to_the_score(full_model):
    best = full_model.recommend(3, 1)
    explanation = full_model.explain(3, best.item[0], n=1000)
    contributions = {reason.id: reason.weight for reason in explanation.signals}
    assert sum(contributions.values()) == pytest.approx(best.score[0], rel=1e-4)
    history_sum = sum(
        contributions.get(column.name, 0)
        for column in full_model.scorer_.feature_set.columns
        if column.type != ColumnType.STATISTIC and column.name != "predicted rating"
    )
    attributed_sum = sum(reason.weight for reason in explanation.items + explanation.tags)
    assert attributed_sum == pytest.approx(history_sum, rel=0.02)
    assert set(explanation.to_dict()["kind"]) == {"item", "tag", "signal"}


def test_saved_model_reads_no_tuned_constant(full_model, tmp_path, monkeypatch):
    def compute_answers():
        model = fastcf.load(tmp_path / "model.npz")
        delta = Dataset(([1, 2], [9999, 9999], [5, 5]), item_tags=([9999, 9999], [1, 2]))
        model = model.fold_in(delta)
        results = model.recommend(range(20)), model.recommend_for([5]), model.suggest_tags(3, 4)
        return [result.to_records() for result in results], model.score_pairs(3, 9999).tolist()

    full_model.save(tmp_path / "model.npz")
    expected = compute_answers()
    for module in (constants, tagging_constants):
        for name in filter(str.isupper, dir(module)):
            monkeypatch.delattr(module, name)
    assert compute_answers() == expected


@pytest.mark.slow
def test_large_data_approximations_keep_accuracy(monkeypatch):
    train, test = fastcf.synthetic(1500, 400, 60_000).split(per_user=True)
    train = train.replace(events=replace(train.events, rating=None), rating_statistics=None)
    default_ndcg = compute_ndcg(TagBlend().fit(train), test)
    limits = {
        "MAX_COOCCURRENCE_COUNT": 0,
        "COOCCURRENCES_PER_EVENT": 20,
        "MAX_HOLDOUT_EVENT_COUNT": 4000,
        "TARGET_LABEL_COUNT": 1,
        "MAX_OMITTED_EVENT_FRACTION": 1,
        "MAX_AFFECTED_USER_FRACTION": 1,
        "MAX_OMITTED_ITEM_FRACTION": 1,
    }
    for name, value in limits.items():
        monkeypatch.setattr(constants, name, value)
    assert subsample_high_degree_users(train, 0).n_pairs < 0.9 * train.n_pairs
    assert compute_ndcg(TagBlend().fit(train), test) > 0.95 * default_ndcg


@pytest.mark.slow
@pytest.mark.parametrize("event_count", [200, 800])
def test_accuracy_matches_baselines_on_few_events(event_count):
    """Averaged over small data sets, in each of which users and items form three clusters."""
    ndcgs = {TagBlend: [], fastcf.ItemKNN: [], fastcf.Popular: []}
    for seed in range(12):
        rng = np.random.default_rng(seed)
        users = rng.integers(event_count // 10, size=event_count)
        ranks = rng.zipf(1.3, event_count) % 20
        is_in_cluster = rng.random(event_count) < 0.8
        clusters = np.where(is_in_cluster, users, rng.integers(3, size=event_count)) % 3
        train, test = Dataset(interactions=(users, 3 * ranks + clusters)).split(0.6, per_user=True)
        for model_class, values in ndcgs.items():
            values.append(compute_ndcg(model_class().fit(train), test))
    actual, *baselines = map(np.mean, ndcgs.values())
    assert actual > 0.98 * max(baselines)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "min_ndcg"), [("movies-last", 0.083), ("lastfm-80", 0.2275)])
def test_accuracy_on_real_data(real_data, name, min_ndcg):
    case = evaluation_cases.CASE_LOADERS[name]()
    model = TagBlend().fit(Dataset(**case.train))
    recommendations = model.recommend(np.unique(case.test[0]), case.n)
    assert evaluation_cases.compute_recall_and_ndcg(recommendations, case)[1] > min_ndcg
