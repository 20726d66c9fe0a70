"""Normalizes tags, and indexes them by name."""

import unicodedata
from collections.abc import Mapping
from typing import Any, NamedTuple

from fastcf.kernels.runtime.layout import Array, Ints


class PrefixIndex(NamedTuple):
    """Tags sorted by name, for a binary search by prefix."""

    names: list[str]
    codes: Ints  # (len(names),)


def normalize_tag(tag: str) -> str:
    """Remove differences of letter case, spacing, apostrophe style and Unicode composition."""
    composed_tag = unicodedata.normalize("NFC", tag.casefold())
    return " ".join(composed_tag.replace("\u2019", "'").split())


def index_tags_by_name(tag_names: Mapping[Any, str]) -> dict[str, Any]:
    """Invert `tag_names`: return the id of each tag by its normalized name."""
    return {normalize_tag(name): tag_id for tag_id, name in tag_names.items()}


def build_prefix_index(codes: Ints, tag_ids: Array, tag_names: Mapping[Any, str]) -> PrefixIndex:
    """Sort tags by their normalized names, or by their ids as text if they have no name.

    Args:
        codes, tag_ids: (tag_count,) each.
        tag_names: by tag id.
    """
    names = [
        normalize_tag(tag_names[tag_id]) if tag_id in tag_names else str(tag_id)
        for tag_id in tag_ids.tolist()
    ]
    order = sorted(range(len(names)), key=names.__getitem__)
    return PrefixIndex([names[index] for index in order], codes[order])
