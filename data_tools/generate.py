"""Writes synthetic ratings and tags of any size, one batch at a time. The tags are informative.

python data_tools/generate.py out --ratings 10000000 --users 70000 --items 10000
"""

from pathlib import Path

import click

import fastcf

# In the order of the tables in a batch of `fastcf.synthetic_parts`.
COLUMN_NAMES = {"ratings": ("user", "item", "rating"), "tags": ("user", "item", "tag")}


@click.command(context_settings={"show_default": True})
@click.argument("output_directory", type=click.Path(file_okay=False, path_type=Path))
@click.option("--users", default=2000)
@click.option("--items", default=1000)
@click.option("--ratings", default=100_000)
@click.option("--tags", default=300)
@click.option("--taggings", default=10_000)
@click.option("--seed", default=0)
@click.option("--format", "suffix", type=click.Choice(["csv", "parquet"]), default="csv")
def main(output_directory: Path, suffix: str, **generator_options: int) -> None:
    """Write an OUTPUT_DIRECTORY that `fastcf.read` and the commands accept."""
    output_directory.mkdir(parents=True, exist_ok=True)
    # The data is generated again for each table, so that only one batch is in memory.
    for table_index, (table, column_names) in enumerate(COLUMN_NAMES.items()):
        batches = (
            dict(zip(column_names, tables[table_index], strict=True))
            for tables in fastcf.synthetic_parts(**generator_options)
        )
        fastcf.write_table(batches, output_directory / f"{table}.{suffix}")


if __name__ == "__main__":
    main()
