"""`Popular`."""

import fastcf


def test_popular_treats_low_ratings_as_seen_but_not_positive():
    data = fastcf.Dataset(([1, 1, 2, 2, 3], ["a", "b", "a", "c", "d"], [1, 5, 1, 5, 2]))
    assert fastcf.Popular().fit(data).recommend(3).item.tolist() == ["b", "c", "a"]
    assert fastcf.Popular(threshold=0).fit(data).recommend(3).item.tolist() == ["a", "b", "c"]
