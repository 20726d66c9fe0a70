import numpy as np
import pytest

from fastcf import Dataset
from fastcf.models.blend.validation import generate_folds


@pytest.mark.parametrize("split_options", [{}, {"last": 1}, {"at": 9}], ids=str)
def test_labels_follow_the_training_rows(split_options):
    users, steps = np.indices((400, 12)).reshape(2, -1)
    items = np.random.default_rng(0).permutation(len(users))  # no item occurs twice
    data = Dataset(interactions=(users, items, steps + users % 3))
    data = data.split(**split_options)[0] if split_options else data
    (fold,) = generate_folds(data, -np.inf, True, 0)
    assert fold.labels.nnz > 100
    assert not (fold.labels * fold.query.seen).nnz
    item_times = dict(zip(data.events.item, data.events.time, strict=True))
    for row, item in zip(*fold.labels.nonzero(), strict=True):
        assert item not in fold.train.events.item
        assert item_times[item] > fold.query.events.select_users(np.array([row])).time.max()
        if "at" in split_options:
            assert item_times[item] >= fold.train.events.time.max()


@pytest.mark.parametrize("split_options", [{}, {"last": 1, "unit": "basket"}, {"by": "time"}])
def test_time_fold_splits_no_basket(split_options):
    users = np.arange(200).repeat(30)
    times = np.random.default_rng(0).integers(1, 9, len(users))
    data = Dataset(interactions=(users, np.arange(len(users)), times))  # an item is its row index
    data = data.split(**split_options)[0] if split_options else data
    (fold,) = generate_folds(data, -np.inf, True, 0)
    basket_ids = 10 * users + times
    held_out_items = np.setdiff1d(data.events.item, fold.train.events.item)
    assert len(held_out_items) > 200
    assert not np.isin(basket_ids[held_out_items], basket_ids[fold.train.events.item]).any()
    for history, labels in zip(fold.query.seen.toarray(), fold.labels.toarray(), strict=True):
        assert times[history > 0].max() < times[labels > 0].min()
        next_basket = basket_ids[labels == 1][0]
        next_items = data.events.item[basket_ids[data.events.item] == next_basket]
        assert (labels[next_items] == 1).all()
