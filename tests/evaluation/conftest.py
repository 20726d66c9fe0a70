import pytest

import fastcf


@pytest.fixture(scope="package")
def item_knn_experiment():
    """A fitted ItemKNN, its training data and the test data."""
    train, test = fastcf.synthetic(300, 200, 6000).split(0.5, per_user=True)
    return fastcf.ItemKNN().fit(train), train, test


@pytest.fixture(scope="package")
def rating_data():
    return fastcf.synthetic(200, 100, 5000)
