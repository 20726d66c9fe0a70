import functools

import pytest

from tests.helpers.tables import ROLE_FORMATS, load_table


@pytest.fixture(params=ROLE_FORMATS)
def load_text(request, tmp_path):
    """Return `load_table` for each of `ROLE_FORMATS`."""
    return functools.partial(load_table, request.param, tmp_path)
