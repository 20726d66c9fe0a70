"""The `fastcf` command."""

import io
import sys
from typing import Any

import click

import fastcf
from fastcf.cli import (
    compilation,
    experiments,
    explanation,
    fitting,
    prediction,
    recommendation,
    reproduction,
)
from fastcf.utils.errors import InputError
from fastcf.utils.terminal import escape_controls


class _ErrorReportingGroup(click.Group):
    """Reports an expected error as a message with exit code 1, without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click exits without a message
        except (InputError, OSError, MemoryError) as error:
            raise click.ClickException(escape_controls(str(error)) or "out of memory") from None


@click.group(
    cls=_ErrorReportingGroup,
    commands=[
        *compilation.COMMANDS,
        *experiments.COMMANDS,
        *explanation.COMMANDS,
        *fitting.COMMANDS,
        *prediction.COMMANDS,
        *recommendation.COMMANDS,
        *reproduction.COMMANDS,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(fastcf.__version__, prog_name="fastcf")
def main() -> None:
    """Fast tag-aware collaborative filtering. Start with `fastcf demo`."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The encoding of a pipe on Windows cannot represent every id or name.
        sys.stdout.reconfigure(errors="backslashreplace")
