"""The scan for integers such as 007, +7 and -0."""

import numpy as np
import pytest

from fastcf.kernels.arrays.padded_integers import has_padded_integer

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (b"1,10,0.05\n0,100,-0.5\n", False),
        (b"1,2020-01-01 08:00:00+01\n", False),
        (b"007,1\n", True),
        (b"1,2\n01,2", True),
        (b"1,+2\n", True),
        (b"1,-0\n", True),
    ],
)
def test_has_padded_integer_detects_leading_zeros_and_signs(text, expected):
    assert has_padded_integer(np.frombuffer(text, np.uint8), ord(",")) == expected
