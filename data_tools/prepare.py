"""Converts a BibSonomy or CiteULike dump to a table of user, item, tag and time.

python data_tools/prepare.py bibsonomy 2009-07-01/ bibsonomy/tags.parquet
python data_tools/prepare.py citeulike 2010-01-21.bz2 citeulike/tags.parquet --year 2009
"""

import bz2
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import click

import fastcf

# The sites add these tags, so they describe no item. Their posts are kept, with an empty tag.
SYSTEM_TAG_PATTERN = re.compile(r"no-tag|bibtex-import|file-import-.*|imported|system:.*")
DATE_PATTERN = re.compile(r"\d{4}-\d\d-\d\d")
MYSQL_ESCAPE_PATTERN = re.compile(r"\\(.)", re.DOTALL)
BOOKMARK_CONTENT_TYPE = "1"
ROW_BATCH_SIZE = 500_000


class Tagging(NamedTuple):
    user: str
    item: str
    tag: str
    time: str


def _unescape_character(match: re.Match[str]) -> str:
    """Return an escaped tab or newline as a space, and any other escaped character unchanged."""
    return " " if match[1] in "\t\n" else match[1]


def read_mysql_rows(path: Path, min_field_count: int) -> Iterator[list[str]]:
    """Yield the rows of a MySQL text dump, in which a backslash escapes a tab, a newline or itself."""
    if not path.is_file():
        raise click.ClickException(f"{path} does not exist")
    with path.open(encoding="utf-8", newline="\n") as lines:
        row_text = ""
        for line_number, line in enumerate(lines, 1):
            row_text += MYSQL_ESCAPE_PATTERN.sub(_unescape_character, line)
            has_escaped_newline = line.endswith("\n") and not row_text.endswith("\n")
            if has_escaped_newline:
                continue
            fields = row_text.rstrip("\r\n").split("\t")
            row_text = ""
            if len(fields) >= min_field_count:
                yield fields
            elif any(fields):
                raise click.ClickException(
                    f"{path}, line {line_number}: "
                    f"expected at least {min_field_count} fields, got {len(fields)}"
                )


def read_bibsonomy(directory: Path) -> Iterator[Tagging]:
    """Yield the taggings of web bookmarks. An item is the hash of a URL."""
    url_hashes = {row[0]: row[1] for row in read_mysql_rows(directory / "bookmark", 2)}
    for user, tag, post_id, content_type, date, *_ in read_mysql_rows(directory / "tas", 5):
        if content_type != BOOKMARK_CONTENT_TYPE:
            continue
        if post_id not in url_hashes:
            raise click.ClickException(f"post {post_id!r} of tas is not in the bookmark table")
        yield Tagging(user, url_hashes[post_id], tag, date)


def read_citeulike(path: Path) -> Iterator[Tagging]:
    open_file = bz2.open if path.suffix == ".bz2" else open
    with open_file(path, "rt", encoding="utf-8") as lines:
        for line_number, line in enumerate(lines, 1):
            fields = line.rstrip("\n").split("|", 3)
            if len(fields) == 4 and DATE_PATTERN.match(fields[2]):
                article, user, timestamp, tag = fields
                yield Tagging(user, article, tag, timestamp)
            elif line.strip():
                raise click.ClickException(
                    f"{path}, line {line_number}: "
                    f"expected article|user|time|tag, got {line.strip()[:80]!r}"
                )


def write_taggings(taggings: Iterable[Tagging], output_path: Path, year: str) -> None:
    """Write the taggings of `year`, or all if it is empty, in batches of ROW_BATCH_SIZE."""
    rows = (
        tagging._replace(tag="") if SYSTEM_TAG_PATTERN.fullmatch(tagging.tag) else tagging
        for tagging in taggings
        if tagging.time.startswith(year)
    )
    batches = iter(lambda: list(itertools.islice(rows, ROW_BATCH_SIZE)), [])
    first_batch = next(batches, None)
    if first_batch is None:
        raise click.ClickException(f"the dump has no posts that match --year {year!r}")
    output_path.parent.mkdir(parents=True, exist_ok=True)
    column_batches = (
        dict(zip(Tagging._fields, zip(*batch, strict=True), strict=True))
        for batch in itertools.chain([first_batch], batches)
    )
    fastcf.write_table(column_batches, output_path)


dump_argument = click.argument("dump", type=click.Path(exists=True, path_type=Path))
output_argument = click.argument("output", type=click.Path(dir_okay=False, path_type=Path))
year_option = click.option("--year", default="", help="Keep only the posts of this year.")


@click.group()
def main() -> None:
    """Prepare a dump for `fastcf reproduce cfui --tags OUTPUT`. OUTPUT ends in .parquet or .csv."""


@main.command("bibsonomy")
@dump_argument
@output_argument
@year_option
def convert_bibsonomy(dump: Path, output: Path, year: str) -> None:
    """Convert the web bookmarks in the `tas` and `bookmark` tables of the directory DUMP."""
    write_taggings(read_bibsonomy(dump), output, year)


@main.command("citeulike")
@dump_argument
@output_argument
@year_option
def convert_citeulike(dump: Path, output: Path, year: str) -> None:
    """Convert a "who posted what" DUMP, text or .bz2, whose lines are article|user|time|tag."""
    write_taggings(read_citeulike(dump), output, year)


if __name__ == "__main__":
    main()
