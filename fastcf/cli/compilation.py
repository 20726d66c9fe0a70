"""The command that compiles kernels ahead of their first use."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

import click
import numpy as np

from fastcf.cli import output
from fastcf.cli.options import MODEL_NAME, json_option
from fastcf.data.dataset import Dataset
from fastcf.data.ids import is_text
from fastcf.data.synthetic import synthetic_parts
from fastcf.evaluation.evaluator import evaluate
from fastcf.kernels.arrays import columns
from fastcf.kernels.arrays.ids import IdHashTable, find_unique_ids
from fastcf.kernels.arrays.json_keys import scan_json_keys
from fastcf.kernels.arrays.padded_integers import has_padded_integer
from fastcf.kernels.arrays.sparse import convert_coo_to_csr
from fastcf.kernels.ranking.decorrelation import fit_neighbor_weights
from fastcf.kernels.runtime import pool
from fastcf.kernels.runtime.cache import find_writable_directory
from fastcf.kernels.runtime.launch import force_kernels
from fastcf.kernels.runtime.layout import Array
from fastcf.models.base import Model
from fastcf.models.registry import get_built_in_models
from fastcf.serialization.loading import load
from fastcf.utils.errors import InputError

# The kernels are compiled for each row width. These are the ranks that `rank=None` may choose.
AUTOMATIC_RANKS = (16, 32, 64, 128, 256)
SAMPLE_TAG_COUNT = 60


@click.command("compile")
@click.argument("model_files", nargs=-1, metavar="[MODEL]...")
@click.option(
    "--model",
    "model_names",
    type=MODEL_NAME,
    multiple=True,
    help="May be repeated; with no file, by default tagblend.",
)
@click.option(
    "--rank", "ranks", type=int, multiple=True, help="In addition to the default; may be repeated."
)
@json_option
def compile_kernels(
    model_files: tuple[str, ...],
    model_names: tuple[str, ...],
    ranks: tuple[int, ...],
    as_json: bool,
) -> None:
    """Compile the kernels for fitting some models, or serving some MODEL files, on this CPU type.

    Run it while you build a container image, so that no container compiles.
    """
    cache_directory = find_writable_directory()
    if not cache_directory:
        raise InputError(
            "no kernel cache directory is writable; set NUMBA_CACHE_DIR to one that is"
        )
    if not model_names and not model_files:
        model_names = ("tagblend",)
    start_time = time.perf_counter()
    pool.get_loop_address()
    _compile_uncommon_kernels()
    # Small arrays take NumPy's path unless the kernels are forced, and the paths call different kernels.
    for dispatch_mode in (contextlib.nullcontext(), force_kernels()):
        with dispatch_mode:
            for model_file in model_files:
                _run_sample_requests(load(model_file))
            for name in model_names:
                model = get_built_in_models()[name](progress=False)
                for fitted_model in _generate_sample_fits(model, ranks):
                    _run_sample_requests(fitted_model)
    seconds = time.perf_counter() - start_time
    output.print_report({"folder": str(cache_directory), "seconds": seconds}, as_json)


@force_kernels()
def _compile_uncommon_kernels() -> None:
    """Call the kernels that the sample fits do not: for files, other dtypes and large catalogues."""
    text = np.frombuffer(b"1", np.uint8)
    has_padded_integer(text, 0)
    scan_json_keys(text, np.zeros((1, 4), np.int64))
    zeros = np.zeros(1, np.int32)
    for dtype in (np.int32, np.int64, np.bool_):
        column = zeros.astype(dtype)
        columns.insert_values(column, zeros, 0)
        columns.filter_values(column, zeros == 0)
        for indices in (zeros, zeros.astype(np.int64)):
            columns.take_values(column, indices)
            IdHashTable(find_unique_ids(indices)).find_indices(indices)
    columns.compute_min_max(zeros.astype(np.float32))
    convert_coo_to_csr(zeros, zeros, zeros, (1 << 16, 1 << 16))  # this shape needs 64-bit sort keys
    values = np.ones(1, np.float32)
    matrix = convert_coo_to_csr(zeros, zeros, values, (1, 1))
    fit_neighbor_weights(matrix, values, matrix)


def _generate_sample_fits(model: Model, ranks: tuple[int, ...]) -> Iterator[Model]:
    """Yield `model` after each fit: on small explicit and implicit data, and with each rank."""
    (users, items, ratings), taggings = next(
        synthetic_parts(300, 4000, 9000, SAMPLE_TAG_COUNT, 3000)
    )
    times = np.random.default_rng(0).integers(10**6, size=len(users))
    tagging_times = times[: len(taggings[0])]
    explicit_data = Dataset((users, items, ratings, times), tags=(*taggings, tagging_times))
    # Ids with a wide range are encoded by a hash table.
    sparse_user_ids = users.astype(np.int64) << 40
    sparse_item_ids = items.astype(np.int64) << 40
    implicit_data = Dataset(
        interactions=(sparse_user_ids, sparse_item_ids),
        item_tags=(sparse_item_ids, items % SAMPLE_TAG_COUNT),
    )

    splits = [explicit_data.split(last=1)]
    if model.is_ranking_model:
        splits.append(implicit_data.split(per_user=True))
    for train, test in splits:
        yield model.fit(train)
        evaluate(model, test)

    has_automatic_rank = model.get_params().get("rank", 0) is None
    for rank in (*ranks, *(AUTOMATIC_RANKS if has_automatic_rank else ())):
        yield model.set_params(rank=rank).fit(explicit_data if rank in ranks else implicit_data)


def _run_sample_requests(model: Model) -> None:
    """Make each type of request, before and after a fold-in of a new user and a cold item."""
    data = model.data_
    user = data.user_ids[:1]
    item = data.item_ids[:1]
    tags = data.tag_ids[:1]
    new_users = _create_unused_id(data.user_ids).repeat(2)
    new_items = np.append(item, _create_unused_id(data.item_ids))
    if data.rating_statistics:
        delta = Dataset((new_users, new_items, [data.rating_statistics.high] * 2))
    else:
        delta = Dataset(interactions=(new_users, new_items))
    requests: list[tuple[str, tuple[Any, ...], dict[str, Any]]] = [
        ("recommend", (user,), {}),
        ("recommend", (new_users,), {"candidates": item, "tags": tags, "diversity": 0.5}),
        ("recommend_for", (item,), {}),
        ("similar_items", (item,), {}),
        ("explain", (user, item), {}),
        ("score_pairs", (user, item), {}),
        ("predict", (user, item), {"times": 0}),
        ("predict_std", (user, item), {}),
        ("suggest_tags", (user, item), {"given": tags}),
    ]
    for served_model in (model, model.fold_in(delta)):
        for method_name, arguments, keyword_arguments in requests:
            if hasattr(served_model, method_name):
                with contextlib.suppress(InputError):  # the request needs tags or ratings
                    getattr(served_model, method_name)(*arguments, **keyword_arguments)


def _create_unused_id(ids: Array) -> Array:
    """Return an array of shape (1,) with an id that has the type of `ids` and is not among them."""
    if is_text(ids):
        return np.array([max(ids) + "+"], object)
    return np.setdiff1d(np.arange(len(ids) + 1), ids)[:1]


COMMANDS = (compile_kernels,)
