"""Looks up tags by id, name or prefix, and the items that they describe."""

import bisect
import difflib
from collections.abc import Iterable
from typing import Any

import numpy as np

from fastcf.data.ids import is_text, parse_id_column
from fastcf.data.incremental.dataset import IncrementalDataset
from fastcf.data.tag_names import normalize_tag
from fastcf.kernels.runtime.layout import Floats, Ints
from fastcf.linalg.csr import get_row
from fastcf.scoring.item_statistics import ItemStatistics
from fastcf.serving.arguments import extract_ids
from fastcf.serving.state.removal import TOMBSTONE_PREFIX
from fastcf.utils.errors import InputError

MAX_CODE_POINT = "\U0010ffff"


def find_tags(dataset: IncrementalDataset, tags: Any) -> Ints:
    """Return the sorted codes of the known ones among `tags`, which are ids or names in any case."""
    tag_ids = parse_id_column(extract_ids(tags, "tag", "tags"), "tags").values
    if is_text(tag_ids):
        names = map(normalize_tag, tag_ids)
        tag_ids = np.array([str(dataset.tag_ids_by_name.get(name, name)) for name in names], object)
    _, codes = dataset.tags.resolve_values(tag_ids, True)  # text such as "7" matches the id 7
    return np.unique(codes[codes >= 0])


def validate_tags_exist(dataset: IncrementalDataset, tags: Iterable[str]) -> None:
    """Raise InputError for the first unknown tag, with the closest known names."""
    for tag in tags:
        if len(find_tags(dataset, tag)):
            continue
        names: list[str] = []
        for index in dataset.tag_prefix_indexes:
            names += [name for name in index.names if not name.startswith(TOMBSTONE_PREFIX)]
        message = f"the model has no tag {tag!r}"
        matches = difflib.get_close_matches(normalize_tag(tag), names, cutoff=0.5)
        if matches:
            message += f"; the nearest are {', '.join(map(repr, matches))}"
        raise InputError(message)


def find_tags_by_prefix(dataset: IncrementalDataset, prefix: str) -> Ints:
    """Return the sorted codes of the tags that start with `prefix`, in any letter case."""
    if not isinstance(prefix, str):
        raise InputError(f"prefix must be text, got {prefix!r}")
    prefix = normalize_tag(prefix + "x")[:-1]  # the extra character preserves a trailing space
    matches = []
    for index in dataset.tag_prefix_indexes:
        start = bisect.bisect_left(index.names, prefix)
        stop = bisect.bisect_left(index.names, prefix + MAX_CODE_POINT)
        matches.append(index.codes[start:stop])
    return np.unique(np.concatenate(matches))


def find_items_with_tags(statistics: ItemStatistics, tags: Ints) -> tuple[Ints, Floats]:
    """Return the sorted items that any of `tags` describes, and their sums of p(item | tag)."""
    if not len(tags):
        return tags, np.empty(0)
    item_given_tag = statistics.tag_statistics.item_given_tag
    rows = [get_row(item_given_tag, tag) for tag in tags.tolist()]
    row_items, row_probabilities = zip(*rows, strict=True)
    probabilities = np.bincount(np.concatenate(row_items), np.concatenate(row_probabilities))
    items = np.flatnonzero(probabilities).astype(np.int32)
    return items, probabilities[items]
