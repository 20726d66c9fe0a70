"""Shows the effect of halving and doubling each tuned constant, on validation rows of real data.

python -m benchmarks.sensitivity [GROUP ...]

A constant is well tuned if neither change gains more than another seed does. Constants that act
only on a cluster, on large data or on outlying ratings show no effect here.

The validation rows come from the training rows of one split. Other splits of the same data set
test on some of them.
"""

from collections.abc import Callable, Iterator, Mapping
from types import ModuleType
from typing import NamedTuple
from unittest import mock

import click
import numpy as np
import pandas as pd

import fastcf
from benchmarks import datasets, evaluation_cases
from benchmarks.measurement import compute_interval_coverage
from benchmarks.reporting.formatting import format_table
from fastcf.data import confidence
from fastcf.models.als import constants as als_constants
from fastcf.models.bayesian import constants as bayesian_constants
from fastcf.models.blend import constants as blend_constants
from fastcf.models.blend.tagging import constants as tagging_constants
from fastcf.models.ease import constants as ease_constants
from fastcf.models.tagrec import constants as tagrec_constants
from fastcf.models.tagrec import paper as paper_constants
from fastcf.scoring.cold_start import settings as cold_start_constants

Split = tuple[fastcf.Dataset, fastcf.Dataset]
Metrics = Mapping[str, float]

# The TagRec paper fixes these values.
UNTUNED_CONSTANTS = {"THETA", "THETA_C", "THETA_D"}


def load_rating_split() -> Split:
    ratings, _, item_tags = datasets.load_movielens_small(0.8)
    rated_pairs = pd.DataFrame({"userId": ratings[0], "movieId": ratings[1]})
    taggings = pd.read_csv(datasets.DATA_DIRECTORY / "ml-latest-small/tags.csv").merge(rated_pairs)
    return fastcf.Dataset(ratings, tags=taggings, item_tags=item_tags).split()


def load_ranking_split() -> Split:
    taggings, _ = datasets.load_folksonomy_split("lastfm", 0.8, seed=0)
    return fastcf.Dataset(tags=taggings).split(per_user=True)


def load_play_count_split() -> Split:
    plays = fastcf.read(interactions=datasets.DATA_DIRECTORY / "hetrec-lastfm/user_artists.dat")
    train, _ = plays.split(per_user=True)
    return train.split(per_user=True)


def load_tagging_split() -> Split:
    taggings, _ = evaluation_cases.load_last_post_split("lastfm")
    return fastcf.Dataset(tags=taggings).split(last=1)


def evaluate_ratings(model: fastcf.Model, split: Split) -> Metrics:
    train, validation = split
    return fastcf.evaluate(model.fit(train), validation, "rmse")


def evaluate_intervals(model: fastcf.Model, split: Split) -> Metrics:
    metrics = evaluate_ratings(model, split)
    _, validation = split
    ratings = validation.ratings.tocoo()
    pairs = validation.user_ids[ratings.row], validation.item_ids[ratings.col]
    coverage = compute_interval_coverage(
        model.predict(*pairs), model.predict_std(*pairs), ratings.data
    )
    return {**metrics, "coverage of 90% intervals": coverage}


def evaluate_ranking(model: fastcf.Model, split: Split) -> Metrics:
    train, validation = split
    return fastcf.evaluate(model.fit(train), validation, "ndcg")


def evaluate_tag_suggestions(model: fastcf.Model, split: Split) -> Metrics:
    train, validation = split
    return fastcf.evaluate(model.fit(train), validation, "tag_f1")


def evaluate_cold_start(model: fastcf.Model, split: Split) -> Metrics:
    """Evaluate the ranking with every fifth item folded in after the fit."""
    train, validation = split
    is_cold = train.pairs.indices % 5 == 0
    updated_model = model.fit(train.select(~is_cold)).fold_in(train.select(is_cold))
    return fastcf.evaluate(updated_model, validation, "ndcg")


class ConstantGroup(NamedTuple):
    """A module of tuned constants, and the model, data and metric on which they are tried."""

    module: ModuleType
    model_class: type[fastcf.Model]
    load_split: Callable[[], Split] = load_ranking_split
    evaluate_model: Callable[[fastcf.Model, Split], Metrics] = evaluate_ranking


GROUPS = {
    "TagRec": ConstantGroup(tagrec_constants, fastcf.TagRec, load_rating_split, evaluate_ratings),
    "BayesianTagRec": ConstantGroup(
        bayesian_constants, fastcf.BayesianTagRec, load_rating_split, evaluate_intervals
    ),
    "TagBlend": ConstantGroup(blend_constants, fastcf.TagBlend),
    "TagALS": ConstantGroup(als_constants, fastcf.TagALS),
    "TagEASE": ConstantGroup(ease_constants, fastcf.TagEASE),
    "PaperTagRec": ConstantGroup(
        paper_constants, fastcf.PaperTagRec, load_rating_split, evaluate_ratings
    ),
    # Every ranker converts event weights to confidences with these constants.
    "ItemKNN": ConstantGroup(confidence, fastcf.ItemKNN, load_play_count_split),
    "tags": ConstantGroup(
        tagging_constants, fastcf.TagBlend, load_tagging_split, evaluate_tag_suggestions
    ),
    "cold_start": ConstantGroup(
        cold_start_constants, fastcf.TagEASE, evaluate_model=evaluate_cold_start
    ),
}
# The command's argument names in earlier releases.
GROUP_ALIASES = {"late": "cold_start"}


def generate_variants(module: ModuleType) -> Iterator[tuple[str, float]]:
    """Yield the name of each numeric constant of `module` with half, and with twice, its value."""
    for name, value in list(vars(module).items()):
        if not name.isupper() or type(value) not in (int, float) or name in UNTUNED_CONSTANTS:
            continue
        if name.endswith("_DECAY") and 0 < value < 1:
            # A decay must stay below 1, so its half-life is scaled.
            yield name, value**2
            yield name, value**0.5
        else:
            yield name, type(value)(value / 2)
            yield name, 2 * value


def measure_sensitivity(
    group: ConstantGroup, model: fastcf.Model, split: Split
) -> tuple[Metrics, dict[str, list[float]]]:
    """Return the metrics of `model`, and their differences after each change of seed or constant."""
    reference = group.evaluate_model(model, split)

    def compute_differences(changed_model: fastcf.Model) -> list[float]:
        try:
            metrics = group.evaluate_model(changed_model, split)
        except fastcf.InputError:  # the fit diverged
            return [np.nan] * len(reference)
        return [metrics[name] - value for name, value in reference.items()]

    differences = {}
    for seed in (1, 2):
        differences[f"seed {seed}"] = compute_differences(model.unfitted().set_params(seed=seed))
    for name, value in generate_variants(group.module):
        label = f"{name} = {value:g}, not {getattr(group.module, name):g}"
        with mock.patch.object(group.module, name, value):
            differences[label] = compute_differences(model)
    return reference, differences


@click.command(help=__doc__.splitlines()[0])
@click.argument("group_names", nargs=-1, type=click.Choice([*GROUPS, *GROUP_ALIASES]))
def main(group_names: tuple[str, ...]) -> None:
    for name in group_names or GROUPS:
        group = GROUPS[GROUP_ALIASES.get(name, name)]
        model = group.model_class(progress=False)
        reference, differences = measure_sensitivity(group, model, group.load_split())
        rows = [["unchanged", *(f"{value:.4f}" for value in reference.values())]]
        for label, values in differences.items():
            rows.append([label, *(f"{value:+.4f}" for value in values)])
        click.echo(format_table([name, *reference], rows) + "\n")


if __name__ == "__main__":
    main()
