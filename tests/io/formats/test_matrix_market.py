"""The Matrix Market format."""

import gzip

from tests.helpers.samples import decode_rows
from tests.helpers.tables import (
    get_item_tags,
    get_weights,
)


def test_read_matrix_market_uses_file_indices_as_ids(read_contents):
    text = "%%MatrixMarket matrix coordinate real general\n% note\n3 4 2\n1 4 5\n3 2 -1\n"
    assert decode_rows(read_contents(".gz", ratings=gzip.compress(text.encode())))[0] == [
        (1, 4, 5),
        (3, 2, -1),
    ]
    assert get_weights(read_contents(interactions=text)) == {(1, 4): 5, (3, 2): -1}
    assert get_item_tags(read_contents(item_tags=text)) == {(1, 4): 5}
