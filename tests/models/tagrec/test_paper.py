"""The fits of `PaperTagRec` and `PMF`."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastcf
from tests.helpers import samples
from tests.helpers.metrics import fit_and_compute_rmse


def fit_and_predict(model):
    model.set_params(validation=0, max_iterations=40)
    return samples.predict_all_pairs(model.fit(samples.generate_dataset()))


def test_paper_tagrec_without_tag_terms_equals_pmf():
    pmf_predictions = fit_and_predict(fastcf.PMF())
    assert_array_equal(fit_and_predict(fastcf.PaperTagRec(theta_c=0, theta_d=0)), pmf_predictions)
    assert np.abs(fit_and_predict(fastcf.PaperTagRec()) - pmf_predictions).max() > 0.01


@pytest.mark.slow
def test_objective_decreases_and_early_stopping_prevents_overfitting():
    train, test = fastcf.synthetic(500, 300, 30_000).split()
    stopped_model = fastcf.PaperTagRec(validation=0.1)
    converged_model = fastcf.PaperTagRec(validation=0)
    stopped_rmse = fit_and_compute_rmse(stopped_model, train, test)
    converged_rmse = fit_and_compute_rmse(converged_model, train, test)

    assert 1 < len(stopped_model.history_) < len(converged_model.history_)
    assert (np.diff([row["objective"] for row in converged_model.history_]) < 0).all()
    assert stopped_rmse <= fit_and_compute_rmse(fastcf.ItemMean(), train, test) <= converged_rmse
