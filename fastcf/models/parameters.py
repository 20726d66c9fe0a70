"""Declares a model's parameters: each one's default, bounds, search space and help text."""

import dataclasses
import inspect
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from fastcf.utils.limits import MAX_RANK
from fastcf.utils.rules import Rule, build_choice_rule, build_integer_rule, build_number_rule

SearchSpace: TypeAlias = list[Any] | tuple[Any, ...]
ANY_VALUE = Rule(lambda _: True, "")
_METADATA_KEY = "fastcf"


class ParameterSpec(NamedTuple):
    help: str
    rule: Rule
    search: SearchSpace | None


class _Declaration(NamedTuple):
    """The arguments of `parameter`. The rule also depends on the field's annotation."""

    help: str
    at_least: float
    at_most: float
    above: float
    below: float
    choices: tuple[Any, ...]
    search: SearchSpace | None


def parameter(
    default: Any,
    help: str = "",
    *,
    at_least: float = -math.inf,
    at_most: float = math.inf,
    above: float = -math.inf,
    below: float = math.inf,
    choices: Sequence[Any] = (),
    search: SearchSpace | None = None,
) -> Any:
    """Declare a parameter in a model's class body. `fit` rejects a value that violates its rules.

    An annotation of `int`, `float` or `bool` is a rule too. None is allowed where the annotation
    allows it, or where it is the default.

    Args:
        default: its default value.
        help: what it does; `help()` of the model shows this.
        at_least, at_most, above, below: bounds of a number.
        choices: the only values that it may take.
        search: the search space of `tune`: a list of values, `(low, high)` or `log_range(low, high)`.

    Returns:
        A dataclass field.

    Example:
        >>> class Damped(fastcf.Biases):
        ...     damping: float = fastcf.parameter(9, "ratings at the mean", at_least=1)
        >>> Damped(damping=0).fit(fastcf.synthetic())
        Traceback (most recent call last):
        fastcf.utils.errors.InputError: damping must be a number >= 1, got 0
    """
    declaration = _Declaration(help, at_least, at_most, above, below, tuple(choices), search)
    return dataclasses.field(default=default, metadata={_METADATA_KEY: declaration})


def log_range(low: float, high: float) -> SearchSpace:
    """Create a log-uniform search space.

    Args:
        low, high: its bounds, both above 0.

    Returns:
        A value for `parameter`'s `search`, or for one name of `tune`'s `space`.

    Example:
        >>> fastcf.log_range(5, 1000)
        (5, 1000, 'log')
    """
    return low, high, "log"


def declare_rank(
    default: int, help: str = "the number of factors", search: tuple[int, int] = (4, 96)
) -> Any:
    """Declare the `rank` parameter of a built-in model, with the log-uniform bounds `search`."""
    return parameter(default, help, at_least=1, at_most=MAX_RANK, search=log_range(*search))


def declare_min_tag_count(search: SearchSpace | None = None) -> Any:
    """Declare the `min_tag_count` parameter of a built-in model."""
    return parameter(3, "tags that are used fewer times are left out", at_least=1, search=search)


def build_parameter_specs(
    model_class: Any, inherited: dict[str, ParameterSpec]
) -> dict[str, ParameterSpec]:
    """Return the spec of each field of the dataclass `model_class`, by name.

    A field that only changes an inherited default keeps its spec from `inherited`.
    """
    specs = {}
    for field in dataclasses.fields(model_class):
        if _METADATA_KEY in field.metadata:
            specs[field.name] = _build_spec(field, field.metadata[_METADATA_KEY])
        elif field.init:
            specs[field.name] = inherited.get(field.name, ParameterSpec("", ANY_VALUE, None))
    return specs


def format_parameter_doc(name: str, spec: ParameterSpec) -> str:
    """Return a parameter's line for the Args section of a docstring."""
    if spec.rule.description:
        return f"{name}: {spec.help} ({spec.rule.description})"
    return f"{name}: {spec.help}"


def _build_spec(field: dataclasses.Field[Any], declaration: _Declaration) -> ParameterSpec:
    # The annotation is parsed as text, which it is under `from __future__ import annotations`.
    annotation_names = set(re.findall(r"\w+", inspect.formatannotation(field.type)))
    type_names = annotation_names - {"None", "Optional", "Union"}
    bounds = declaration.at_least, declaration.at_most, declaration.above, declaration.below
    search = declaration.search
    if declaration.choices:
        rule = build_choice_rule(*declaration.choices)
    elif type_names == {"bool"}:
        rule = build_choice_rule(True, False)
    elif type_names == {"int"}:
        minimum = max(declaration.at_least, declaration.above + 1)
        maximum = min(declaration.at_most, declaration.below - 1)
        rule = build_integer_rule(minimum, maximum)
    elif type_names in ({"float"}, {"int", "float"}) or any(map(math.isfinite, bounds)):
        rule = build_number_rule(*bounds)
        if isinstance(search, tuple):  # with integer bounds, `tune` would sample only integers
            search = *map(float, search[:2]), *search[2:]
    else:
        return ParameterSpec(declaration.help, ANY_VALUE, search)
    if field.default is None or annotation_names & {"None", "Optional"}:
        rule = rule.allow_none()
    return ParameterSpec(declaration.help, rule, search)
