"""Escaping for terminal output, and writing to a `sys.stderr` that may be redirected or None."""

import contextlib
import json
import re
import sys

# C0, DEL and C1; the Unicode line separators; bidirectional overrides and isolates; surrogates.
CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_controls(text: str) -> str:
    """Return `text` with each control character, newlines included, as its Python escape."""
    return CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text)


def escape_json_controls(json_text: str) -> str:
    """Return the single-line `json_text` with each control character as its JSON escape."""
    return CONTROL_CHARACTER.sub(lambda match: json.dumps(match[0])[1:-1], json_text)


def is_stderr_interactive() -> bool:
    """Return whether `sys.stderr` is a terminal or a notebook, where a line can be redrawn."""
    is_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return is_notebook or (hasattr(sys.stderr, "isatty") and sys.stderr.isatty())


def write_stderr(text: str) -> None:
    """Write `text` to `sys.stderr` and flush it. Do nothing if that is None, closed or full."""
    if sys.stderr is not None:
        with contextlib.suppress(OSError, ValueError):
            print(text, end="", file=sys.stderr, flush=True)
