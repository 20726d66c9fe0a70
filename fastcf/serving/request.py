"""Requests for items and for tags, with codes in place of ids."""

from typing import NamedTuple, Self

from fastcf.kernels.ranking.selection import NO_ITEM_LISTS, ItemLists, select_item_lists
from fastcf.kernels.runtime.layout import Array, Csr, Ints

RESULT_BATCH_SIZE = 1 << 18  # result rows in one batch of a large request
TAG_METHODS = ("blend", "item", "user", "folkrank")


class ItemRequest(NamedTuple):
    """A request for one top-N list per entry of `users`."""

    user_ids: Array  # (batch_size,) the ids that the result shows
    users: Ints  # (batch_size,) codes, with -1 for an unknown user
    n: int
    exclude_seen: bool = True
    excluded_items: ItemLists = NO_ITEM_LISTS  # by batch index
    allowed_items: ItemLists = NO_ITEM_LISTS  # by batch index
    diversity: float = 0
    with_tags: int = 0

    def select_users(self, batch_indices: slice | Ints) -> Self:
        """Return the request of the users at `batch_indices`, with their filters."""
        return self._replace(
            user_ids=self.user_ids[batch_indices],
            users=self.users[batch_indices],
            excluded_items=select_item_lists(self.excluded_items, batch_indices),
            allowed_items=select_item_lists(self.allowed_items, batch_indices),
        )


class TagRequest(NamedTuple):
    """A request for one top-N list of tags per post, which is a (user, item) pair."""

    users: Ints  # (post_count,) codes, with -1 for an unknown user
    items: Ints  # (post_count,) codes, with -1 for an unknown item
    n: int
    method: str = "blend"  # one of TAG_METHODS
    selected_tags: Csr | None = None  # (post_count, tag_count) the tags that each post has already
    allowed_tags: Ints | None = None  # sorted codes, for all posts
