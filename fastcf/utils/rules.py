"""Validation rules for arguments."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fastcf.utils.errors import InputError

MAX_MAGNITUDE = 1e30  # of a number; leaves headroom within the range of float32


class Rule(NamedTuple):
    """A predicate on an argument's value, and a description of the values that it accepts."""

    is_valid: Callable[[Any], bool]
    description: str  # completes "<parameter> must be ..."

    def validate_arguments(self, **arguments: object) -> None:
        """Raise InputError for the first of the `name=value` arguments that is not valid."""
        for name, value in arguments.items():
            if not self.is_valid(value):
                raise InputError(f"{name} must be {self.description}, got {value!r}")

    def allow_none(self) -> "Rule":
        """Return a rule that also accepts None."""
        return Rule(
            lambda value: value is None or self.is_valid(value), f"{self.description}, or None"
        )


def build_integer_rule(at_least: float = -math.inf, at_most: float = math.inf) -> Rule:
    """Return a rule for a Python or NumPy integer within inclusive bounds. It rejects a bool."""

    def is_valid(value: Any) -> bool:
        is_integer = type(value) is int or isinstance(value, np.integer)
        return is_integer and at_least <= int(value) <= at_most

    return Rule(is_valid, f"an integer {_describe_bounds(at_least, at_most)}".rstrip())


def build_number_rule(
    at_least: float = -math.inf,
    at_most: float = math.inf,
    above: float = -math.inf,
    below: float = math.inf,
) -> Rule:
    """Return a rule for a real number whose magnitude is below MAX_MAGNITUDE. It rejects a bool.

    Args:
        at_least, at_most: inclusive bounds.
        above, below: exclusive bounds.
    """

    def is_valid(value: Any) -> bool:
        is_real = isinstance(value, Real) and not isinstance(value, bool)
        is_finite = is_real and abs(float(value)) < MAX_MAGNITUDE
        return is_finite and at_least <= value <= at_most and above < value < below

    bounds = _describe_bounds(at_least, at_most, above, below)
    return Rule(is_valid, f"a number {bounds}" if bounds else "a finite number")


def build_choice_rule(*choices: object) -> Rule:
    """Return a rule for one of `choices`. The type must match too, so 1 is not True."""
    return Rule(
        lambda value: any(
            isinstance(value, type(choice)) and value == choice for choice in choices
        ),
        f"one of {choices}",
    )


def _describe_bounds(
    at_least: float, at_most: float, above: float = -math.inf, below: float = math.inf
) -> str:
    """Return the finite bounds as text, such as "from 0 to 1" or "> 0 and <= 1"."""
    conditions = []
    if above > -math.inf:
        conditions.append(f"> {above:,}")
    elif at_least > -math.inf:
        if at_most < math.inf and below == math.inf:
            return f"from {at_least:,} to {at_most:,}"
        conditions.append(f">= {at_least:,}")
    if below < math.inf:
        conditions.append(f"< {below:,}")
    elif at_most < math.inf:
        conditions.append(f"<= {at_most:,}")
    return " and ".join(conditions)


FINITE_NUMBER = build_number_rule()
POSITIVE_INTEGER = build_integer_rule(at_least=1)
NON_NEGATIVE_INTEGER = build_integer_rule(at_least=0)
SPLIT_FRACTION = build_number_rule(above=0, below=1)
UNIT_INTERVAL = build_number_rule(at_least=0, at_most=1)
