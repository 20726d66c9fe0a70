import numpy as np
import pytest

from fastcf import Biases, InputError, tune
from tests.helpers import samples

MODELS_WITHOUT_SEARCH_SPACE = ("UserMean", "ItemMean", "Popular")


def test_tune_improves_on_the_initial_parameters_and_is_deterministic(rating_data):
    tuning = tune(Biases(500), rating_data, 8)
    assert tuning.trials == tune(Biases(500), rating_data, 8).trials
    assert tuning.best_value == min(trial["value"] for trial in tuning.trials)
    assert tuning.best_value < tuning.trials[0]["value"] - 0.02
    assert tuning.model.damping == tuning.best_params["damping"]
    assert tuning.model.data_ is rating_data


@pytest.mark.slow
@pytest.mark.parametrize("model_class", samples.ALL_MODELS)
def test_default_search_space_yields_valid_parameters(model_class):
    tuning = tune(samples.build_fast_model(model_class), samples.generate_dataset(), 3)
    assert len(tuning.trials) == (1 if model_class.__name__ in MODELS_WITHOUT_SEARCH_SPACE else 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seed": 2**32}, "seed must be"),
        ({"validation": "a fifth"}, "validation must be"),
        ({"space": {"damping": (0.0, 5.0, "log")}}, "must have low > 0"),
        ({"space": {"damping": ("low", "high")}}, r"space\['damping'\] must be"),
        ({"space": {"damping": (1, np.inf)}}, r"space\['damping'\] must be"),
    ],
)
def test_tune_rejects_invalid_arguments(rating_data, arguments, message):
    with pytest.raises(InputError, match=message):
        tune(Biases(), rating_data, 3, **arguments)
