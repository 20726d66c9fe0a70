"""The result types of a model's methods."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fastcf.data.incremental.dataset import IncrementalDataset
from fastcf.kernels.runtime.layout import Array, Floats, Ints
from fastcf.utils.caching import cached_property
from fastcf.utils.errors import InputError
from fastcf.utils.frames import Tabular
from fastcf.utils.limits import check_memory
from fastcf.utils.terminal import escape_controls
from fastcf.utils.text_table import format_table

PEAK_BYTES_PER_ROW = 60  # while a `Recommendations` is built
MAX_REPR_ROW_COUNT = 10
MAX_REPR_SIGNAL_COUNT = 3


@dataclass(frozen=True, eq=False, repr=False)
class Recommendations(Tabular):
    """Top-N lists of items, as a table with one row per position. Each list starts with its best.

    Attributes:
        user, item: (rows,) the original ids.
        score: (rows,) a predicted rating, or a number that only orders the list.
        position: (rows,) from 1.
        tags: with `with_tags=`, a list of tags for each row; else None.
        item_names_by_id, tag_names_by_id: the model's names. If it has any, the table also has the
            columns `item_name` and `tag_names`.

    Example:
        >>> model = fastcf.Popular().fit(fastcf.Dataset(interactions=([1, 2, 2], [7, 7, 9])))
        >>> model.recommend(1)
        Recommendations: 1 rows
        user  item   score  position
           1     9  0.5000         1
    """

    user: Array
    item: Array
    score: Floats
    position: Ints
    item_names_by_id: Mapping[Any, str] = field(default_factory=dict)
    tags: list[list[Any]] | None = None
    tag_names_by_id: Mapping[Any, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.item)

    @cached_property
    def item_name(self) -> Array:
        """Shape (rows,): each item's name, or its id as text if it has none."""
        return get_display_names(self.item, self.item_names_by_id)

    @cached_property
    def tag_names(self) -> list[list[str]]:
        """The name of each entry of `tags`, or its id as text if it has none."""
        names = self.tag_names_by_id
        return [[names.get(tag, str(tag)) for tag in row] for row in self.tags or ()]

    def to_dict(self) -> dict[str, Any]:
        columns = ["user", "item", "score", "position"]
        if self.item_names_by_id:
            columns.append("item_name")
        if self.tags is not None:
            columns.append("tags")
            if self.tag_names_by_id:
                columns.append("tag_names")
        return {name: getattr(self, name) for name in columns}

    def __repr__(self) -> str:
        return _format_result(self)


@dataclass(frozen=True, eq=False, repr=False)
class TagSuggestions(Tabular):
    """Top-N lists of tags, as a table with one row per position. Each list starts with its best.

    Attributes:
        user, item, tag: (rows,) the original ids.
        score: (rows,) a number that only orders the list.
        position: (rows,) from 1.
        item_names_by_id, tag_names_by_id: the model's names. If it has any, the table also has the
            columns `item_name` and `tag_name`.

    Example:
        >>> data = fastcf.Dataset(tags=([1, 2, 3], [7, 7, 7], ["noir", "noir", "slow"]))
        >>> fastcf.TagBlend().fit(data).suggest_tags(4, 7, n=1, method="item")
        TagSuggestions: 1 rows
        user  item  tag    score  position
           4     7  noir  0.6667         1
    """

    user: Array
    item: Array
    tag: Array
    score: Floats
    position: Ints
    item_names_by_id: Mapping[Any, str]
    tag_names_by_id: Mapping[Any, str]

    def __len__(self) -> int:
        return len(self.tag)

    @cached_property
    def item_name(self) -> Array:
        """Shape (rows,): each item's name, or its id as text if it has none."""
        return get_display_names(self.item, self.item_names_by_id)

    @cached_property
    def tag_name(self) -> Array:
        """Shape (rows,): each tag's name, or its id as text if it has none."""
        return get_display_names(self.tag, self.tag_names_by_id)

    def to_dict(self) -> dict[str, Array]:
        columns = ["user", "item", "tag", "score", "position"]
        if self.item_names_by_id:
            columns.append("item_name")
        if self.tag_names_by_id:
            columns.append("tag_name")
        return {name: getattr(self, name) for name in columns}

    def __repr__(self) -> str:
        return _format_result(self)


class Reason(NamedTuple):
    """The contribution of an item, a tag or a signal."""

    id: Any
    name: str
    weight: float


@dataclass(frozen=True)
class Explanation(Tabular):
    """A pair's score, and its attribution to the user's past items and to tags.

    Attributes:
        user, item, score: the pair, and its score in a list.
        items, tags: (id, name, weight) tuples, by descending absolute weight.
        signals: for `TagBlend`, such tuples for all of its signals. Their weights sum to the score.

    Example:
        >>> model = fastcf.ItemKNN().fit(fastcf.Dataset(interactions=([1, 2, 2], [7, 7, 9])))
        >>> model.explain(1, 9)
        User 1, item 9: 0.7071
          +0.7071  item 7
    """

    user: Any
    item: Any
    score: float
    items: list[Reason]
    tags: list[Reason]
    signals: list[Reason] = field(default_factory=list)

    def to_dict(self) -> dict[str, list[Any]]:
        reasons = self.items + self.tags + self.signals
        kinds = ["item"] * len(self.items) + ["tag"] * len(self.tags)
        kinds += ["signal"] * len(self.signals)
        return {
            "kind": kinds,
            "id": [str(reason.id) for reason in reasons],
            "name": [reason.name for reason in reasons],
            "weight": [reason.weight for reason in reasons],
        }

    def __repr__(self) -> str:
        lines = [f"User {self.user}, item {self.item}: {self.score:.4g}"]
        main_signals = self.signals[:MAX_REPR_SIGNAL_COUNT]
        other_signals = self.signals[MAX_REPR_SIGNAL_COUNT:]
        for label, reasons in (("item", self.items), ("tag", self.tags), ("signal", main_signals)):
            lines += [f"  {reason.weight:+.4g}  {label} {reason.name}" for reason in reasons]
        if other_signals:
            other_weight = sum(reason.weight for reason in other_signals)
            lines.append(f"  {other_weight:+.4g}  the other signals")
        return "\n".join(map(escape_controls, lines))


def build_recommendations(
    user_ids: Array, item_ids: Array, items: Ints, scores: Floats, item_names: Mapping[Any, str]
) -> Recommendations:
    """Convert top-N lists of item codes to a table of ids.

    Args:
        user_ids: (batch_size,) the owner of each list.
        item_ids: (item_count,) by code.
        items, scores: (batch_size, n), where the item -1 marks an empty position.
        item_names: by id.
    """
    batch_indices, items, scores, positions = _flatten_lists(items, scores)
    return Recommendations(
        user_ids.take(batch_indices), item_ids.take(items), scores, positions, item_names
    )


def build_tag_suggestions(
    user_ids: Array, item_ids: Array, tags: Ints, scores: Floats, dataset: IncrementalDataset
) -> TagSuggestions:
    """Convert top-N lists of tag codes to a table of ids.

    Args:
        user_ids, item_ids: (post_count,) the pair of each list.
        tags, scores: (post_count, n), where the tag -1 marks an empty position.
        dataset: has the tag ids, and the names.
    """
    post_indices, tags, scores, positions = _flatten_lists(tags, scores)
    return TagSuggestions(
        user=user_ids.take(post_indices),
        item=item_ids.take(post_indices),
        tag=dataset.tags.values.take(tags),
        score=scores,
        position=positions,
        item_names_by_id=dataset.item_names,
        tag_names_by_id=dataset.tag_names,
    )


def get_display_names(ids: Array, names: Mapping[Any, str]) -> Array:
    """Return the name of each of `ids`, or the id as text if `names` lacks it."""
    id_list = ids.tolist()
    display_names = {key: str(names.get(key, key)) for key in set(id_list)}
    return np.array(list(map(display_names.__getitem__, id_list)), object)


def check_result_memory(list_count: int, n: int, owners: str) -> None:
    """Raise InputError if `list_count` lists of length `n` do not fit. `owners` is a plural noun."""
    required_bytes = PEAK_BYTES_PER_ROW * list_count * n
    check_memory(required_bytes, "listing these items", f"ask for fewer {owners} at a time")


def validate_finite_scores(scores: Floats) -> None:
    """Raise InputError if a score is NaN or infinite."""
    if not np.isfinite(scores).all():
        raise InputError("the model gave NaN or infinite scores; fit it again")


def _flatten_lists(codes: Ints, scores: Floats) -> tuple[Ints, Ints, Floats, Ints]:
    """Return the row, code, score and 1-based position of each non-negative entry of `codes`."""
    rows, columns = (codes >= 0).nonzero()
    if len(rows) < codes.size:
        codes = codes[rows, columns]
        scores = scores[rows, columns]
    return rows, codes.ravel(), scores.ravel(), columns + 1


def _format_result(result: Recommendations | TagSuggestions) -> str:
    """Return a title and the first MAX_REPR_ROW_COUNT rows of `result`."""
    columns = []
    alignments = ""
    for name, column in result.to_dict().items():
        head = column[:MAX_REPR_ROW_COUNT]
        values = head if isinstance(head, list) else head.tolist()
        columns.append([name, *(escape_controls(_format_cell(value)) for value in values)])
        has_text = any(isinstance(value, str | list) for value in values)
        alignments += "<" if has_text else ">"
    table = format_table(list(zip(*columns, strict=True)), alignments)
    return f"{type(result).__name__}: {len(result):,} rows\n{table}"


def _format_cell(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return f"{value:.4f}" if isinstance(value, float) else str(value)
