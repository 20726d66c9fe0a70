"""Cells that hold several items."""

import pytest

from tests.helpers.tables import (
    get_pairs,
)


@pytest.mark.parametrize("brackets", ["{}", "[]"])
def test_list_literals_are_split_into_items(load_text, brackets):
    text = 'user_id,items\n1,"{10,11,12}"\n2,{}\n3,{11}\n'.translate(str.maketrans("{}", brackets))
    assert get_pairs(load_text("interactions", text)) == [(1, 10), (1, 11), (1, 12), (3, 11)]


def test_guid_in_braces_is_one_item(load_text):
    assert load_text("interactions", "user,item\n1,{3F-2A}\n").item_ids.tolist() == ["{3F-2A}"]
