"""Verdicts on whether a paper's claims held in a reproduction."""

from collections.abc import Collection
from typing import Any

from fastcf.utils.frames import Row

SIGNIFICANCE_LEVEL = 0.05


def get_test_verdict(difference: float, p_value: float) -> str:
    """Return the verdict on the claim that `difference` > 0, given its two-sided `p_value`."""
    if not p_value < SIGNIFICANCE_LEVEL:  # also true for NaN
        return "no clear difference"
    return "held" if difference > 0 else "did not hold"


def evaluate_claim(
    statement: str, outcomes: Collection[Any], evidence: str, verdict: str = ""
) -> Row:
    """Return a row of the findings table.

    Args:
        statement: the paper's claim.
        outcomes: whether the claim held, for each case.
        evidence: the text after "k of n", which begins with the name of the cases.
        verdict: from a significance test. By default it is derived from `outcomes`.
    """
    held_count = sum(map(bool, outcomes))
    return {
        "The paper's claim": statement,
        "Here": verdict or _get_count_verdict(held_count, len(outcomes)),
        "Evidence": f"{held_count} of {len(outcomes)} {evidence}",
    }


def _get_count_verdict(held_count: int, case_count: int) -> str:
    if held_count == 0:
        return "did not hold"
    if held_count == case_count:
        return "held"
    if 2 * held_count == case_count:
        return "held in half"
    return "mostly held" if 2 * held_count > case_count else "mostly did not hold"
