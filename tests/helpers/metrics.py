"""Shorthands for fitting a model and measuring its test error."""

import fastcf


def fit_and_compute_rmse(model, train, test):
    """Fit `model` on the data set `train`, and return its RMSE on the data set `test`."""
    return fastcf.evaluate(model.fit(train), test)["rmse"]
