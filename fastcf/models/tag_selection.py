"""Selection of the tags that are used at least `min_tag_count` times."""

from scipy import sparse

from fastcf.kernels.runtime.layout import Mask
from fastcf.linalg.csr import count_tag_uses
from fastcf.utils.errors import InputError


def get_frequent_tag_mask(item_tag_counts: sparse.csr_array, min_tag_count: int) -> Mask:
    """Return a mask of shape (tag_count,), from counts of shape (item_count, tag_count)."""
    return count_tag_uses(item_tag_counts) >= min_tag_count


def validate_frequent_tags(
    item_tag_counts: sparse.csr_array, min_tag_count: int, model_name: str
) -> None:
    """Raise InputError if no tag is used at least `min_tag_count` times."""
    use_counts = count_tag_uses(item_tag_counts)
    if (use_counts >= min_tag_count).any():
        return
    if len(use_counts):
        actual = f"the most frequent tag has a count of {use_counts.max():.0f}"
    else:
        actual = "the data has no tags"
    raise InputError(
        f"{model_name} needs tags that are used at least min_tag_count={min_tag_count} times, "
        f"but {actual}. TagEASE and ItemKNN work without tags"
    )
