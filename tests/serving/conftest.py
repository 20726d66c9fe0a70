import pytest

from tests.helpers.serving import get_converged_model


@pytest.fixture
def converged_model(model_class):
    """An instance of the test's `model_class`, fitted on `helpers.serving.DATA`."""
    return get_converged_model(model_class)
