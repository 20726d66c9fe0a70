"""Detects ratings and ids that probably mean "missing", but that `missing_values=` does not name."""

from collections.abc import Iterable, Mapping

import numpy as np

from fastcf.data.ids import is_text
from fastcf.data.rating_statistics import find_inlier_levels
from fastcf.data.vocabulary import Vocabulary
from fastcf.io.schema.missing_values import format_missing_option
from fastcf.kernels.runtime.layout import Floats, Ints, Mask
from fastcf.utils.errors import InputError

MIN_RATING_COUNT = 6
# The conventional codes for "no answer" in surveys, and the limits of integer types.
SENTINEL_MAGNITUDES = np.array(
    [
        9,
        *(10**digit_count - 1 for digit_count in range(2, 10)),  # 99, 999, ...
        *(10**digit_count - 2 for digit_count in range(2, 10)),  # 98, 998, ...
        255,
        2**15 - 1,
        2**15,
        2**16 - 1,
        2**31,
    ],
    np.float32,
)
LOW_END_FRACTION = 0.4  # of the highest rating: 1 and 2 of five stars
MIN_EXCESS_ZEROS = 4
MAX_DISCRETE_LEVELS = 21

# These are placeholders in any column.
PLACEHOLDER_IDS = (
    *("", "(not set)", "(not provided)", "(none)", "(null)", "(blank)", "(unknown)", "(other)"),
    *("<na>", "<null>", "[deleted]", "[null]", "\\n", "#n/a"),
)
# These may be names or titles, so they count only among ids that contain digits.
PLACEHOLDER_WORDS = (
    *("null", "none", "nan", "na", "n/a", "nil", "undefined", "unknown", "missing", "not set"),
    *("anonymous", "guest", "-", "?"),
)
MIN_ID_COUNT = 10  # with fewer ids, the frequency of -1 is not evidence


def _build_case_variants(placeholders: tuple[str, ...]) -> frozenset[str]:
    variants: set[str] = set()
    for text in placeholders:
        variants |= {text.lower(), text.upper(), text.title()}
    return frozenset(variants)


_ID_VARIANTS = _build_case_variants(PLACEHOLDER_IDS)
_ALL_VARIANTS = _ID_VARIANTS | _build_case_variants(PLACEHOLDER_WORDS) | {"NaN"}


def validate_no_rating_sentinels(sample: Floats) -> None:
    """Raise `InputError` if a value in `sample`, from `sample_ratings`, probably means "not rated".

    Rare outliers are not reported, because they affect neither the threshold nor the predictions.
    """
    if len(sample) < MIN_RATING_COUNT:
        return
    levels, counts = np.unique(sample.astype(np.float64), return_counts=True)
    is_inlier = np.zeros(len(levels), bool)
    is_inlier[find_inlier_levels(levels, counts)] = True
    is_sentinel = _find_isolated_codes(levels, counts, is_inlier)
    is_rating = is_inlier & ~is_sentinel
    if _starts_with_sentinel(levels[is_rating], counts[is_rating]):
        is_sentinel[is_rating.argmax()] = True
    if not is_sentinel.any():
        return
    sentinels = [int(level) for level in levels[is_sentinel]]
    other_levels = levels[is_inlier & ~is_sentinel]
    raise InputError(
        f"ratings: {counts[is_sentinel].sum() / len(sample):.1%} are "
        f"{' or '.join(map(str, sentinels))}, and the others run from {other_levels[0]:g} to "
        f"{other_levels[-1]:g}. If that means 'not rated', pass "
        f"{format_missing_option('rating', sentinels)}. If it is a rating, pass "
        f"missing_values={{'rating': []}} or scale=({levels[0]:g}, {levels[-1]:g}) (--scale)"
    )


def _find_isolated_codes(levels: Floats, counts: Ints, is_inlier: Mask) -> Mask:
    """Mark repeated codes such as 99 that are at least the other levels' range away from them."""
    is_code = np.isin(np.abs(levels), SENTINEL_MAGNITUDES)
    other_levels = levels[is_inlier & ~is_code]
    if len(other_levels) < 2:
        return np.zeros(len(levels), bool)
    distances = np.maximum(other_levels[0] - levels, levels - other_levels[-1])
    is_isolated = (
        is_code & is_inlier & (counts > 1) & (distances >= other_levels[-1] - other_levels[0])
    )
    # Beside a few small weights, such as 1 and 3, 9 is a plausible weight.
    return is_isolated & ((np.abs(levels) > 9) | (len(other_levels) > 3))


def _starts_with_sentinel(levels: Floats, counts: Ints) -> bool:
    """Return whether the lowest level is a -1 or a 0 that does not belong to the others' scale."""
    if len(levels) < 3 or levels[-1] <= 2:  # -1, 0, 1 and 0, 1, 2 are complete scales
        return False
    if levels[0] == -1:
        return bool(levels[1] >= 0)
    if levels[0] != 0 or len(levels) < 4:
        return False
    zero_count = counts[0]
    rated_counts = counts[1:]
    low_count = rated_counts[levels[1:] <= LOW_END_FRACTION * levels[-1]].sum()
    if 2 * low_count > rated_counts.sum():  # counts and mostly low ratings peak at 0
        return False
    exceeds_low_end = zero_count >= 2 * low_count + MIN_EXCESS_ZEROS
    exceeds_every_level = zero_count - 3 * np.sqrt(zero_count) > 1.5 * rated_counts.max()
    return bool(exceeds_low_end or (exceeds_every_level and len(levels) <= MAX_DISCRETE_LEVELS))


def validate_no_id_sentinels(vocabulary: Vocabulary, codes: Mapping[str, Ints]) -> None:
    """Raise `InputError` if a user or item id is a placeholder such as "(not set)".

    Args:
        vocabulary: the distinct ids of all tables.
        codes: by table name, the (row_count,) codes of each table to check.
    """
    if is_text(vocabulary.values):
        sentinel_codes = _find_text_placeholders(vocabulary)
    else:
        sentinel_codes = _find_integer_placeholders(vocabulary.values, codes.values())
    if not len(sentinel_codes):
        return
    role = vocabulary.entity_type
    sentinels = vocabulary.values[sentinel_codes].tolist()
    for name, table_codes in codes.items():
        if row_count := np.count_nonzero(np.isin(table_codes, sentinel_codes)):
            raise InputError(
                f"{name}: {row_count:,} of the {role} ids are {' or '.join(map(repr, sentinels))}. "
                f"If that means 'no {role}', pass {format_missing_option(role, sentinels)} to "
                f"skip those rows. If it is an id, pass missing_values={{{role!r}: []}} "
                f"(--missing-value {role}=)"
            )


def _find_text_placeholders(vocabulary: Vocabulary) -> Ints:
    """Return the codes of the placeholders among text ids."""
    ids = vocabulary.values
    placeholders = _ALL_VARIANTS.intersection(ids.tolist())
    if not placeholders:
        return np.empty(0, np.int32)
    codes = vocabulary.get_codes(np.array(sorted(placeholders), object))
    other_ids = np.delete(ids, codes)
    if len(other_ids) and all(any(map(str.isdigit, value)) for value in other_ids):
        return codes
    return codes[[value in _ID_VARIANTS for value in ids[codes]]]


def _find_integer_placeholders(ids: Ints, code_columns: Iterable[Ints]) -> Ints:
    """Return the code of -1, if it is the only negative one of the sorted `ids` and dominates a table."""
    if len(ids) >= MIN_ID_COUNT and ids[0] == -1 and ids[1] >= 0:
        for codes in code_columns:
            row_counts = np.bincount(codes, minlength=2)
            if row_counts[0] > 2 * row_counts[1:].max() + 1:
                return np.zeros(1, np.int32)
    return np.empty(0, np.int32)
