"""The split policy that `compare`, `tune` and the commands share."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple

from fastcf.models.base import Model
from fastcf.utils.errors import InputError

MAX_CUTOFF = 9_999_999  # a date such as 20180101 and a Unix time are larger


class CutoffsAndTime(NamedTuple):
    cutoffs: list[int] | None  # the `at` of `evaluate`
    split_time: Any  # the `at` of `Dataset.split`, or None


def build_split_arguments(
    models: Iterable[Model],
    train: float = 0.8,
    seed: int = 0,
    per_user: bool | None = None,
    tags: str = "strict",
    by: str | None = None,
    last: int | None = None,
    at: Any = None,
    unit: str = "event",
) -> dict[str, Any]:
    """Return the keyword arguments of `Dataset.split` for evaluating `models`.

    The parameters are those of `Dataset.split`, except that a random split is per user by default if
    any of `models` is a ranking model.
    """
    has_ranking_model = any(model.is_ranking_model for model in models)
    if has_ranking_model and tags == "all":
        raise InputError(
            'tags must be "strict" for a top-N model, got "all" (--all-tags), which would leak the '
            "test pairs into training"
        )
    arguments: dict[str, Any] = {}
    if last is not None:
        arguments["last"] = last
    if at is not None:
        arguments["at"] = at
    by = by or ("time" if arguments else "random")
    if not arguments:
        arguments["train"] = train
    if last is not None:
        per_user = True
    elif per_user is None:
        per_user = has_ranking_model and by == "random"
    arguments |= {"per_user": per_user, "tags": tags, "by": by, "seed": seed}
    if unit != "event":
        arguments["unit"] = unit
    return arguments


def parse_cutoffs_and_time(at: Any) -> CutoffsAndTime:
    """Separate the values of `at` into cutoffs (integers up to MAX_CUTOFF) and at most one time."""
    values = list(at) if isinstance(at, Iterable) and not isinstance(at, str) else [at]
    cutoffs: list[Any] = []
    times = []
    for value in values:
        if isinstance(value, Integral) and int(value) <= MAX_CUTOFF:
            cutoffs.append(value)
        elif value is not None:
            times.append(value)
    if len(times) > 1:
        raise InputError(f"at must contain cutoffs and at most one time, got the times {times}")
    return CutoffsAndTime(cutoffs or None, times[0] if times else None)


def describe_split(arguments: dict[str, Any]) -> str:
    """Return a sentence that describes the result of `build_split_arguments`."""
    if "last" in arguments:
        return f"Each user's last {arguments['last']} {arguments.get('unit', 'event')}(s) test."
    if "at" in arguments:
        return f"Events before {arguments['at']} train."
    scope = "each user's" if arguments["per_user"] else "all"
    if arguments["by"] == "time":
        rounding = ", in whole baskets" if "unit" in arguments else ""
        return f"The earliest {arguments['train']:.0%} of {scope} events train{rounding}."
    return f"A random {arguments['train']:.0%} of {scope} pairs train."
