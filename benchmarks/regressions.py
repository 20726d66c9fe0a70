"""Times the manual's jobs in this checkout and at an earlier commit, in alternating rounds.

python -m benchmarks.regressions COMMIT [KEYWORD ...]

With keywords, only the jobs whose names contain one run. The exit status is nonzero if a time or a
size is more than 10% above the earlier one.
"""

import io
import os
import subprocess
import tarfile
import tempfile
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import polars as pl

from benchmarks import datasets
from benchmarks.measurement import run_code
from benchmarks.paths import REPOSITORY_ROOT
from benchmarks.regression_jobs import JOBS

MAX_RATIO = 1.1
MAX_EXTRA_ROUNDS = 3
JOB_TEMPLATE = """
import os
from benchmarks.regression_jobs import JOBS
assert fastcf.__file__.startswith({package_root!r}), fastcf.__file__
os.chdir({working_directory!r})
output = JOBS[{name!r}].run()
"""


class Checkout(NamedTuple):
    package_root: Path  # contains fastcf/
    working_directory: Path  # contains the inputs, and the files that this checkout writes


def extract_package(commit: str, directory: Path) -> None:
    """Write fastcf/ as of `commit` to `directory`."""
    content = subprocess.check_output(["git", "archive", commit, "fastcf"], cwd=REPOSITORY_ROOT)
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        archive.extractall(directory, filter="data")


def write_inputs(directory: Path, includes_100m: bool) -> None:
    """Write the files that the jobs read."""
    directory.mkdir()
    ratings, taggings = datasets.generate_ratings_10m()
    np.savez(directory / "ratings.npz", *ratings)
    np.savez(directory / "tags.npz", *taggings)

    rating_frame = pl.DataFrame(ratings, ["user", "item", "rating"], orient="col")
    rating_frame.write_csv(directory / "integer.csv")
    rating_frame.write_parquet(directory / "rated.parquet")
    text_ids = ("id-" + pl.col("user", "item").cast(str)).name.keep()
    rating_frame.with_columns(text_ids).write_csv(directory / "text.csv")
    datasets.write_movielens_files(ratings, taggings, directory)
    tag_frame = pl.DataFrame(taggings, ["user", "item", "tag"], orient="col")
    tag_frame.write_parquet(directory / "tagged.parquet")

    (directory / "real").symlink_to(datasets.DATA_DIRECTORY)
    if movielens_1m_path := os.environ.get("FASTCF_ML1M"):
        train, _, item_tags = datasets.load_movielens_1m(movielens_1m_path, 0.9)
        np.savez(directory / "1m.npz", *train)
        np.savez(directory / "1m-tags.npz", *item_tags)
    if includes_100m:
        (directory / "100m").mkdir()
        batches = list(datasets.generate_ratings_100m())
        for suffix in ("parquet", "csv"):
            datasets.write_batches(batches, directory / "100m", suffix)


def measure_job(name: str, checkout: Checkout) -> dict[str, float]:
    """Run `JOBS[name]` once in a new process, and return its measurements."""
    job = JOBS[name]
    code = JOB_TEMPLATE.format(
        name=name,
        package_root=str(checkout.package_root),
        working_directory=str(checkout.working_directory),
    )
    # The jobs always come from this checkout.
    environment = {"PYTHONPATH": f"{checkout.package_root}{os.pathsep}{REPOSITORY_ROOT}"}
    with tempfile.TemporaryDirectory() as empty_directory:
        if job.has_empty_cache:
            environment["NUMBA_CACHE_DIR"] = empty_directory
        process = run_code(code, checkout.package_root, **environment)
    measurements = process.output or {"process": process.seconds}
    if job.measures_memory:
        measurements["peak GiB"] = process.peak_gib
    return measurements


def compare_job(name: str, earlier: Checkout, current: Checkout) -> dict[str, tuple[float, float]]:
    """Return the minimum of each measurement at the earlier commit and in the current checkout.

    Noise only increases a time, so a ratio above MAX_RATIO gets up to MAX_EXTRA_ROUNDS more rounds.
    """
    min_round_count = JOBS[name].round_count
    minima = {}
    for round_number in range(1, min_round_count + MAX_EXTRA_ROUNDS + 1):
        earlier_measurements = measure_job(name, earlier)
        current_measurements = measure_job(name, current)
        for measurement, earlier_value in earlier_measurements.items():
            values = (earlier_value, current_measurements[measurement])
            minima[measurement] = tuple(np.minimum(values, minima.get(measurement, values)))
        is_within_limit = all(new <= MAX_RATIO * old for old, new in minima.values())
        if round_number >= min_round_count and is_within_limit:
            break
    return minima


@click.command(help=__doc__.splitlines()[0])
@click.argument("commit")
@click.argument("keywords", nargs=-1)
def main(commit: str, keywords: tuple[str, ...]) -> None:
    names = [name for name in JOBS if any(keyword in name for keyword in keywords or [""])]
    if not names:
        raise click.UsageError(f"keywords must match one of {list(JOBS)}, got {keywords}")
    regressions = []
    with tempfile.TemporaryDirectory() as temporary_directory:
        root = Path(temporary_directory)
        earlier = Checkout(root / "package", root / "earlier")
        current = Checkout(REPOSITORY_ROOT, root / "current")
        extract_package(commit, earlier.package_root)
        write_inputs(root / "inputs", includes_100m=any("100M" in name for name in names))
        for checkout in (earlier, current):  # each loads only the model files that it has saved
            checkout.working_directory.mkdir()
            for path in (root / "inputs").iterdir():
                (checkout.working_directory / path.name).symlink_to(path)
        for name in names:
            for measurement, (old, new) in compare_job(name, earlier, current).items():
                click.echo(f"{name:26} {measurement:30} {old:10.4g} {new:10.4g} {new / old:6.2f}")
                if new > MAX_RATIO * old:
                    regressions.append(f"{name}: {measurement}")
    if regressions:
        raise click.ClickException(f"over {MAX_RATIO} times the earlier value: {regressions}")


if __name__ == "__main__":
    main()
