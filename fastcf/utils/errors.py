"""fastcf's exception classes."""

from fastcf.utils.terminal import escape_controls


class InputError(ValueError):
    """Data, a file or an argument is invalid.

    Args:
        message: names the cause and, if there is one, the fix.

    Example:
        >>> fastcf.synthetic().split(train=2)
        Traceback (most recent call last):
        fastcf.utils.errors.InputError: train must be a number > 0 and < 1, got 2
    """

    def __str__(self) -> str:
        """Return the message with control characters escaped, since it may quote user data."""
        return escape_controls(super().__str__())


class NotFittedError(InputError, AttributeError):
    """A model is not fitted. As an AttributeError, it makes `hasattr(model, "data_")` False."""
