import pytest

from fastcf import InputError
from fastcf.utils.rules import build_choice_rule, build_integer_rule, build_number_rule


@pytest.mark.parametrize(
    ("rule", "valid_value", "invalid_value", "description"),
    [
        (build_integer_rule(), -3, True, "an integer"),
        (build_integer_rule(at_least=1), 1, 0, "an integer >= 1"),
        (build_integer_rule(at_most=9), 9, 2.5, "an integer <= 9"),
        (build_integer_rule(0, 1000), 0, 1001, "an integer from 0 to 1,000"),
        (build_number_rule(), 1.5, float("nan"), "a finite number"),
        (build_number_rule(above=0, below=1), 0.5, 1, "a number > 0 and < 1"),
        (build_number_rule(above=0, at_most=1), 1, 0, "a number > 0 and <= 1"),
        (build_number_rule(at_least=0, below=1), 0, 1, "a number >= 0 and < 1"),
        (build_number_rule(0, 1).allow_none(), None, "1", "a number from 0 to 1, or None"),
        (build_choice_rule(True, False), False, 1, "one of (True, False)"),
    ],
)
def test_rule_reports_the_parameter_and_the_expected_and_actual_values(
    rule, valid_value, invalid_value, description
):
    rule.validate_arguments(size=valid_value)
    with pytest.raises(InputError) as error:
        rule.validate_arguments(size=invalid_value)
    assert str(error.value) == f"size must be {description}, got {invalid_value!r}"
