"""Helpers for the commands."""

import click
from click.testing import CliRunner

from fastcf.cli import main


def run_command(*arguments, exit_code=0, command=main):
    """Assert that `command` exits with `exit_code`. Return its stdout, or its stderr on failure."""
    result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.stderr if exit_code else result.stdout


def list_commands(group=main):
    """Return the leaf commands of `group`, at any depth."""
    commands = []
    for command in group.commands.values():
        commands += list_commands(command) if isinstance(command, click.Group) else [command]
    return commands
