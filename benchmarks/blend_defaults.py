"""Fits the default weights of `TagBlend`'s ranker, and prints the tables of default_weights.py.

python -m benchmarks.blend_defaults

It uses validation rows from the cases' training data, though the splits of one data set share rows.
The defaults must hold on other data too. So none is negative, and the only statistic that gets one
is an item's popularity, or a tag's number of users.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize

import fastcf
from benchmarks import datasets, evaluation_cases
from fastcf.kernels.runtime.blas import limit_blas_threads
from fastcf.models.blend.ranking import terms
from fastcf.models.blend.ranking.base import ColumnType, RankingExamples
from fastcf.models.blend.ranking.softmax import SoftmaxLoss
from fastcf.models.blend.tagging.features import TagFeatureSet
from fastcf.models.blend.tagging.training import generate_examples
from fastcf.models.blend.training_set import DataTraits

MAX_LABEL_SUM_PER_CASE = 500
RIDGE_PENALTY = 10
STATISTICS_WITH_DEFAULTS = ("popularity", "tag_user_count")


class CaseLoss(NamedTuple):
    loss: SoftmaxLoss
    column_names: list[str]
    has_default: np.ndarray  # (column_count, TERM_COUNT)


def build_case_loss(columns, folds) -> CaseLoss:
    has_default = terms.build_trainable_mask(columns)
    has_default[:, terms.RELATIVE_ROOT + 1 :] = False
    for row, column in zip(has_default, columns, strict=True):
        row &= column.type != ColumnType.STATISTIC or column.name in STATISTICS_WITH_DEFAULTS
    loss = SoftmaxLoss(RankingExamples.from_folds(folds))
    return CaseLoss(loss, [column.name for column in columns], has_default)


def build_item_loss(tables) -> CaseLoss:
    data = fastcf.Dataset(**tables)
    fits = fastcf.TagBlend()._fit_validation_folds(data, DataTraits.from_dataset(data, None))
    return build_case_loss(fits[0].columns, [fit.examples for fit in fits])


def build_tag_loss(taggings) -> CaseLoss:
    data = fastcf.Dataset(tags=taggings)
    columns = TagFeatureSet.fit_features(data).columns
    return build_case_loss(columns, list(generate_examples(data, seed=0)))


def fit_default_weights(cases: list[CaseLoss]) -> dict[str, list[float]]:
    """Return the non-negative weights that minimize the sum of the cases' losses, by column name."""
    names = list(dict.fromkeys(name for case in cases for name in case.column_names))

    def compute_objective(point):
        weights = point.reshape(-1, terms.TERM_COUNT)
        total = RIDGE_PENALTY * point @ point / 2
        total_gradient = RIDGE_PENALTY * weights
        for case in cases:
            rows = [names.index(name) for name in case.column_names]
            case_weight = min(1, MAX_LABEL_SUM_PER_CASE / case.loss.label_sum)
            loss, gradient = case.loss.compute_loss_and_gradient(weights[rows] * case.has_default)
            total += case_weight * loss
            total_gradient[rows] += case_weight * gradient * case.has_default
        return total, total_gradient.ravel()

    initial_point = np.zeros(terms.TERM_COUNT * len(names))
    result = optimize.minimize(
        compute_objective, initial_point, jac=True, bounds=optimize.Bounds(0), tol=1e-7
    )
    weights = result.x.reshape(-1, terms.TERM_COUNT).round(2)
    return dict(zip(names, weights.tolist(), strict=True))


def print_table(constant_name: str, cases: list[CaseLoss]) -> None:
    print(f"\n{constant_name}: dict[str, tuple[float, float]] = {{")
    for name, weights in fit_default_weights(cases).items():
        if any(weights):
            print(f'    "{name}": ({weights[terms.RELATIVE]}, {weights[terms.RELATIVE_ROOT]}),')
    print("}")


@limit_blas_threads()
def main() -> None:
    ratings, _, item_tags = datasets.load_movielens_small(0.8)
    item_cases = [load_case().train for load_case in evaluation_cases.CASE_LOADERS.values()]
    item_cases.append({"ratings": ratings, "item_tags": item_tags})
    print_table("ITEM_WEIGHTS", [build_item_loss(tables) for tables in item_cases])

    tag_cases = [evaluation_cases.load_last_post_split(name)[0] for name in ("lastfm", "movietags")]
    tag_cases.append(evaluation_cases.CASE_LOADERS["delicious-80"]().train["tags"])
    print_table("TAG_WEIGHTS", [build_tag_loss(taggings) for taggings in tag_cases])


if __name__ == "__main__":
    main()
