"""Files of format 1 give the answers that the release which wrote them gave.

dffa93d wrote each .npz, and the .json beside it. Never regenerate them. Most are fits of
samples.generate_dataset(users=8, items=12, tags=4). "-text" has string ids and names, "-cluster" was
fitted on two Dask workers, and "-stray" has one outlier of 7 among ratings of 1 to 5, so that its
threshold is 4. d2d1f3e wrote "-counts", whose ratings have a long tail.
"""

import pytest

import fastcf
from tests.helpers.released_files import (
    FORMAT_1_DIRECTORY,
    FORMAT_1_NAMES,
    assert_format_1_answers,
)


@pytest.mark.parametrize("name", FORMAT_1_NAMES)
def test_file_keeps_its_answers_after_load_and_resave(name, tmp_path):
    model = fastcf.load(FORMAT_1_DIRECTORY / f"{name}.npz")
    assert type(model).__name__.lower() == name.partition("-")[0]
    assert_format_1_answers(model, name)
    model.save(tmp_path / "resaved.npz")
    assert_format_1_answers(fastcf.load(tmp_path / "resaved.npz"), name)
