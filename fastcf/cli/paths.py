"""Parameter types for the paths that commands read and write, and their validation."""

import contextlib
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from fastcf.evaluation.report import PAGE_NAME, PAGE_SUFFIXES
from fastcf.io import export, known_datasets
from fastcf.io.input_files import expand_paths
from fastcf.io.paths import resolve_local_path, validate_output_path
from fastcf.serialization.archive import is_model_file
from fastcf.utils.errors import InputError

TABLE_SUFFIXES = (*export.FORMATS_BY_SUFFIX, export.GZIP_SUFFIX, ".xlsx")


class InputPath(click.types.StringParamType):
    """A file, a directory or a glob that the command reads."""

    def list_files(self, value: str) -> list[Path]:
        """Return the existing files that the command reads for `value`."""
        with contextlib.suppress(InputError):  # the reader reports a missing input
            return expand_paths(value.removeprefix("file://"))
        return []


class ModelInput(InputPath):
    """The model file that the command loads."""


class DatasetInput(InputPath):
    """The zip or the directory of a data set. A directory may also hold files that are not read."""

    def list_files(self, value: str) -> list[Path]:
        directory = Path(value).expanduser()
        if not directory.is_dir():
            return super().list_files(value)
        table_names = itertools.chain(*known_datasets.TABLE_FILES.values())
        names = {
            *table_names,
            *known_datasets.ITEM_NAME_FILES,
            *known_datasets.GENRE_FILES,
            known_datasets.PLAY_COUNTS_FILE,
        }
        files = []
        for name, entry in known_datasets.list_dataset_files(directory).items():
            if name in names:
                files += super().list_files(str(entry))
        return files


class OutputPath(click.types.StringParamType):
    """A path that the command writes."""

    def list_files(self, value: str) -> list[Path]:
        """Return the files that the command writes for `value`."""
        return [resolve_local_path(value)]

    def may_replace(self, input_type: InputPath) -> bool:
        """Return whether this output may overwrite an input of `input_type`."""
        return False

    def validate_path(self, value: str) -> None:
        """Raise InputError if the output cannot be written to `value` in the format it names."""
        validate_output_path(value)


class TableOutput(OutputPath):
    """A table file, whose suffix selects its format."""

    def validate_path(self, value: str) -> None:
        super().validate_path(value)
        export.get_table_format(value)
        if is_model_file(resolve_local_path(value)):
            raise InputError(f"cannot write a table to {value}: it would replace a model file")


class ModelOutput(OutputPath):
    """A model file, which may replace the one that the command loads."""

    def may_replace(self, input_type: InputPath) -> bool:
        return isinstance(input_type, ModelInput)

    def validate_path(self, value: str) -> None:
        super().validate_path(value)
        _validate_suffix(value, TABLE_SUFFIXES, "a model file, such as model.npz")


class ReportOutput(OutputPath):
    """A directory for report.html and `file_names` or, if `allows_page`, one HTML file."""

    def __init__(self, file_names: Iterable[str], allows_page: bool = False) -> None:
        self._file_names = (PAGE_NAME, *file_names)
        self._allows_page = allows_page

    def list_files(self, value: str) -> list[Path]:
        path = resolve_local_path(value).resolve()  # before the directory exists, `new/..` does not
        return [path, *(path / name for name in self._file_names)]

    def validate_path(self, value: str) -> None:
        path = resolve_local_path(value)
        if self._is_page(path) or path.is_dir():
            return
        if path.exists():
            raise InputError(f"expected a directory for the report, got the file {value}")
        _validate_suffix(value, (*TABLE_SUFFIXES, *PAGE_SUFFIXES), "a directory for the report")

    def _is_page(self, path: Path) -> bool:
        return self._allows_page and path.suffix.lower() in PAGE_SUFFIXES


class RecommendationsOutput(TableOutput):
    """A table or, with --scheduler, a directory of Parquet files."""

    def validate_path(self, value: str) -> None:
        if not click.get_current_context().params["scheduler"]:
            super().validate_path(value)
            return
        suffixes = [suffix for suffix in TABLE_SUFFIXES if suffix != ".parquet"]
        _validate_suffix(value, suffixes, "a directory for Parquet files, with --scheduler")


def _validate_suffix(value: str, invalid_suffixes: Iterable[str], expected: str) -> None:
    suffix = Path(value).suffix.lower()
    if suffix in invalid_suffixes:
        raise InputError(f"cannot write {value} as {suffix}: the output is {expected}")


class FileCommand(click.Command):
    """A command that validates its output paths before it does any work."""

    def invoke(self, ctx: click.Context) -> Any:
        outputs = _get_path_arguments(ctx, OutputPath)
        for parameter, value in outputs:
            _validate_no_input_overwritten(ctx, parameter, value)
            parameter.type.validate_path(value)
        for (first, first_value), (second, second_value) in itertools.combinations(outputs, 2):
            first_path = resolve_local_path(first_value).resolve()
            if first_path == resolve_local_path(second_value).resolve():
                raise InputError(
                    f"{_get_label(first)} and {_get_label(second)} must be different files, "
                    f"got {first_value} and {second_value}"
                )
        return super().invoke(ctx)


def count_input_tables() -> int:
    """Return the number of the current command's table parameters that are set."""
    arguments = _get_path_arguments(click.get_current_context(), InputPath)
    return len(
        {parameter for parameter, _ in arguments if not isinstance(parameter.type, ModelInput)}
    )


def _get_path_arguments(context: click.Context, path_type: type) -> list[tuple[Any, str]]:
    """Return a (parameter, value) pair for each path passed to a parameter of `path_type`."""
    arguments = []
    for parameter in context.command.params:
        value = context.params.get(str(parameter.name))
        if value and isinstance(parameter.type, path_type):
            paths = [value] if isinstance(value, str) else value
            arguments += [(parameter, path) for path in paths]
    return arguments


def _validate_no_input_overwritten(context: click.Context, output: Any, output_value: str) -> None:
    """Raise InputError if a file of the parameter `output` is also an input, under any name."""
    existing_files = [file for file in output.type.list_files(output_value) if file.is_file()]
    if not existing_files:
        return
    for parameter, value in _get_path_arguments(context, InputPath):
        if output.type.may_replace(parameter.type):
            continue
        input_files = filter(Path.is_file, parameter.type.list_files(value))
        for input_file, output_file in itertools.product(input_files, existing_files):
            if input_file.samefile(output_file):
                raise InputError(
                    f"{_get_label(output)} {output_value} would overwrite {input_file}, which is "
                    f"read for {_get_label(parameter)}; choose another output path"
                )


def _get_label(parameter: click.Parameter) -> str:
    is_option = isinstance(parameter, click.Option)
    return parameter.opts[0] if is_option else parameter.human_readable_name
