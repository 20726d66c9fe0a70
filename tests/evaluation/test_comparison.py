from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import fastcf
from fastcf import Biases, InputError, ItemMean, compare
from fastcf.evaluation import tuning
from tests.helpers import samples
from tests.helpers.evaluation import build_comparison


@pytest.fixture(scope="module")
def results(rating_data):
    return compare([Biases(), ItemMean()], rating_data, train=[0.8, 0.3], repeats=3, seed=5)


def test_compare_matches_fit_and_evaluate_on_shared_splits(results, rating_data):
    train, test = rating_data.split(0.3, seed=7)
    expected = fastcf.evaluate(ItemMean().fit(train), test)["mae"]
    assert results.values("ItemMean", "mae", train=0.3)[2] == expected
    assert len(results.to_pandas()) == len(results.to_polars()) == 2 * 3 * 2 * 3


def test_compare_leaves_its_models_unfitted(rating_data):
    model = Biases()
    compare([model], rating_data, repeats=1)
    assert not hasattr(model, "data_")


def test_compare_defaults_to_list_metrics_if_any_model_ranks(rating_data):
    results = compare([Biases(1), Biases(9), fastcf.Popular()], rating_data, repeats=1)
    assert len(results.where(metric="ndcg@10").distinct("model")) == 3


def test_compare_tunes_without_test_rows(rating_data, monkeypatch):
    original_fit = Biases.fit
    fitted_rows = set()

    def record_fit(model, data):
        fitted_rows.update(samples.decode_rows(data)[0])
        return original_fit(model, data)

    monkeypatch.setattr(Biases, "fit", record_fit)
    compare([Biases()], rating_data, repeats=1, trials=3)
    train, _ = rating_data.split()
    assert fitted_rows == set(samples.decode_rows(train)[0])


def test_compare_passes_exclude_seen_to_tuning(rating_data, monkeypatch):
    actual = []

    def record_evaluate(*arguments, exclude_seen):
        actual.append(exclude_seen)
        return fastcf.evaluate(*arguments, exclude_seen=exclude_seen)

    monkeypatch.setattr(tuning, "evaluate", record_evaluate)
    compare([fastcf.ItemKNN()], rating_data, repeats=1, trials=2, exclude_seen=False)
    assert actual == [False, False]


def test_comparison_statistics_match_scipy(results):
    first = results.values("Biases", "rmse", train=0.8)
    second = results.values("ItemMean", "rmse", train=0.8)
    [paired_test] = results.paired_tests("rmse", train=0.8)
    assert paired_test["p"] == pytest.approx(stats.ttest_rel(first, second).pvalue, abs=0, rel=1e-6)
    anova = results.anova("rmse", train=0.8)
    assert anova["p"] == pytest.approx(stats.ttest_ind(first, second).pvalue, abs=0, rel=1e-6)
    assert results.summary()[0]["std"] == pytest.approx(np.std(first, ddof=1))


def test_comparison_values_rejects_an_ambiguous_selection(results):
    with pytest.raises(InputError, match="specify train"):
        results.values("Biases", "rmse")


def test_paired_tests_apply_holms_correction(monkeypatch):
    p_values = iter([0.01, 0.04, 0.03, 0.005, 0.6, 0.7])
    monkeypatch.setattr(stats, "ttest_1samp", lambda *_: SimpleNamespace(pvalue=next(p_values)))
    results = build_comparison({name: [0, index] for index, name in enumerate("abcd")})
    actual = [test["holm_p"] for test in results.paired_tests("m")]
    # The sorted p-values times 6, 5, 4, 3, 2 and 1; then their running maximum, capped at 1.
    assert actual == pytest.approx([0.05, 0.12, 0.12, 0.03, 1, 1])


def test_comparison_repr_aligns_its_columns():
    assert repr(build_comparison({"A": [1, 3], "B": [20]})).splitlines() == [
        "Comparison: mean ± standard deviation",
        "A                      20% m                     2.0000 ± 1.4142",
        "B                      20% m                    20.0000",
    ]
