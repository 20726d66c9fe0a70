import pytest

import fastcf
from benchmarks import sensitivity
from tests.helpers import samples


@pytest.mark.slow
@pytest.mark.parametrize("group_name", sensitivity.GROUPS)
def test_measure_sensitivity_applies_and_restores_constants(group_name):
    group = sensitivity.GROUPS[group_name]
    model = samples.build_fast_model(group.model_class, sweeps=4)
    original_constants = dict(vars(group.module))
    data = fastcf.synthetic(60, 50, 900, 9, 900)
    if group_name == "ItemKNN":  # its constants act on event weights
        data = fastcf.Dataset(interactions=data.ratings.power(5))
    _, differences = sensitivity.measure_sensitivity(group, model, data.split())
    effective_changes = [
        label
        for label, values in differences.items()
        if not label.startswith("seed") and any(abs(value) > 0 for value in values)
    ]
    assert len(effective_changes) >= 4
    assert vars(group.module) == original_constants
