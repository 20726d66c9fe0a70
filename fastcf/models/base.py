"""The base class of all models: parameters and `learn`. Requests delegate to a `Recommender`."""

import dataclasses
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import IO, Any, ClassVar, Self, TypeVar, cast, dataclass_transform

import numpy as np

from fastcf.data.dataset import Dataset
from fastcf.data.validation import validate_default_threshold, validate_item_tag_overlap
from fastcf.io.paths import PathLike
from fastcf.kernels.runtime.launch import use_threads
from fastcf.kernels.runtime.layout import Floats
from fastcf.models.parameters import (
    ParameterSpec,
    build_parameter_specs,
    format_parameter_doc,
    parameter,
)
from fastcf.scoring.base import Scorer
from fastcf.serialization import saving
from fastcf.serving.recommender import Recommender
from fastcf.serving.results import Explanation, Reason, Recommendations
from fastcf.serving.state.fitted import FittedState
from fastcf.serving.vectors import Vectors
from fastcf.utils.errors import InputError, NotFittedError
from fastcf.utils.frames import RowTable
from fastcf.utils.limits import translate_memory_errors
from fastcf.utils.progress import report_progress

# The parameters that change no result, so that `set_params` keeps the fit.
RUNTIME_PARAMETERS = ("threads", "progress")


@dataclass_transform(eq_default=False)
@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class Model(ABC):
    """The base of every model. A subclass declares its parameters as fields, and defines `learn`.

    It needs no decorator and no `__init__`. The constructor only stores the parameters, and `fit`
    never continues an earlier fit.

    Args:
        seed: the same seed and data give bit-identical results, at any number of threads.
        threads: the maximum number of threads; by default, one per core.
        progress: whether a long fit shows a bar on standard error.
        threshold: a pair rated at or below it is seen but not positive; by default, the data's.

    Example:
        >>> class Cooccurrence(fastcf.Model):
        ...     power: float = fastcf.parameter(1, "of the counts", above=0, search=(0.2, 2))
        ...
        ...     def learn(self, data):
        ...         positives = data.positives(self.threshold)
        ...         return fastcf.LinearScorer((positives.T @ positives).power(self.power))
        >>> len(Cooccurrence(power=0.5).fit(fastcf.synthetic()).recommend(1))
        10
    """

    seed: int = parameter(0, at_least=0)
    threads: int | None = parameter(None, at_least=1)
    progress: bool = parameter(True)
    threshold: float | None = parameter(None)

    # Whether splits, tuning and evaluation default to top-N metrics, instead of rating errors.
    is_ranking_model: ClassVar[bool] = True
    parameter_specs: ClassVar[dict[str, ParameterSpec]] = {}

    _recommender = cast(Recommender | None, None)

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        _validate_class_body(cls)
        docstring = inspect.cleandoc(cls.__doc__ or "")
        dataclasses.dataclass(eq=False, repr=False)(cls)
        cls.parameter_specs = build_parameter_specs(cls, cls.parameter_specs)
        cls.__doc__ = _add_parameter_docs(docstring, cls.parameter_specs)

    @abstractmethod
    def learn(self, data: Dataset) -> Scorer:
        """Learn a scorer from the data. `fit` calls this, and keeps only the result.

        Args:
            data: the training data, which must not be modified.

        Returns:
            A `Scorer` with a column for each of `data.item_ids`.

        Example:
            >>> fastcf.ItemKNN().learn(fastcf.Dataset(interactions=([1, 1], [7, 9]))).weights.shape
            (2, 2)
        """

    def fit(self, data: Dataset) -> Self:
        """Fit from scratch. A fit that fails or is interrupted leaves the model unchanged.

        Args:
            data: the training data. The model keeps it, to know what each user has seen.

        Returns:
            This model.

        Example:
            >>> fastcf.Biases().fit(fastcf.synthetic())
            Biases(damping=4.0, iterations=10)
        """
        validate_dataset_type(data, "fit")
        return fit_model(self, data, self.learn)

    def recommend(
        self,
        users: Any = None,
        n: int = 10,
        *,
        exclude_seen: bool = True,
        candidates: Any = None,
        exclude: Any = None,
        tags: Any = None,
        diversity: float = 0,
        with_tags: int = 0,
    ) -> Recommendations:
        """Recommend the top items. A user who is unknown, or has no history, gets popular ones.

        Args:
            users: one id or several; by default, all.
            n: the maximum number of items per user.
            exclude_seen: whether to exclude the items in each user's history.
            candidates, exclude: the only items to allow, and items to exclude. Each is a list,
                a mapping from user to list, or a frame of (user, item) rows.
            tags: allows only items that one of these describes.
            diversity: from 0 to 1; how much accuracy to trade for items that differ in their tags.
                It reranks the top max(4n, 40) items, so a list's scores need not descend.
            with_tags: for `TagBlend`, the number of tags to suggest for each user and item.

        Returns:
            Up to users x n rows.

        Example:
            >>> model = fastcf.Popular().fit(fastcf.Dataset(interactions=([1, 2, 2], [7, 7, 9])))
            >>> model.recommend([1, 3], exclude=[7]).item
            array([9, 9])
        """
        with use_threads(self.threads):
            return get_recommender(self).recommend(
                users, n, exclude_seen, candidates, exclude, tags, diversity, with_tags
            )

    def recommend_in_parts(
        self, users: Any = None, n: int = 10, **filters: Any
    ) -> Iterator[Recommendations]:
        """Yield the result of `recommend` in batches, to limit memory.

        Args:
            users, n, filters: the arguments of `recommend`.

        Yields:
            The same rows in the same order, about 250,000 at a time.

        Example:
            >>> model = fastcf.Popular().fit(fastcf.synthetic())
            >>> [len(batch) for batch in model.recommend_in_parts(n=200)]
            [262000, 138000]
        """
        yield from get_recommender(self).recommend_in_batches(users, n, filters, self.threads)

    def recommend_for(
        self,
        items: Any = None,
        tags: Any = None,
        n: int = 10,
        *,
        ratings: Any = None,
        candidates: Any = None,
        exclude: Any = None,
        diversity: float = 0,
        with_tags: int = 0,
    ) -> Recommendations:
        """Recommend the top items for an anonymous user, who is not in the model's data.

        Args:
            items: the user's positive items, or a mapping from item to rating, in chronological
                order. Unknown items are ignored.
            tags: the user's preferred tags. Their ten most typical items join the history, but are
                not excluded as seen. Without `items`, only items with one of the tags are allowed.
            n: the maximum number of items.
            ratings: one for each of `items`; by default, the top of the scale.
            candidates, exclude, diversity, with_tags: as for `recommend`. The tags are those that an
                unknown user would get.

        Returns:
            Up to n rows, whose `user` is 0.

        Example:
            >>> model = fastcf.ItemKNN().fit(fastcf.Dataset(interactions=([1, 2, 2], [5, 7, 9])))
            >>> model.recommend_for([7], n=1).item
            array([9])
        """
        with use_threads(self.threads):
            return get_recommender(self).recommend_for_anonymous_user(
                items, tags, n, ratings, candidates, exclude, diversity, with_tags
            )

    def score_pairs(self, users: Any, items: Any = None) -> Floats:
        """Score given pairs, seen or not, as their users' lists would.

        Args:
            users, items: (pairs,) ids each. One user or one item pairs with all the others. A
                frame with user and item columns may stand for both.

        Returns:
            (pairs,) scores, in the same order. A rating model gives its predictions. Other models
            give an unknown user the items' popularity, and an unknown or removed item -1e9.

        Example:
            >>> model = fastcf.Popular().fit(fastcf.Dataset(interactions=([1, 2, 2], [7, 7, 9])))
            >>> model.score_pairs(1, [9, 7, 9, 404]).tolist()
            [0.5, 1.0, 0.5, -1000000000.0]
        """
        with use_threads(self.threads):
            if self.is_ranking_model:
                return get_recommender(self).score_pairs(users, items)
            return get_recommender(self).predict(users, items)

    def embeddings(self) -> Vectors:
        """Return the vectors whose dot products are the scores, for `TagALS`, `PLSA` or a rating model.

        Returns:
            The vectors and ids of all users and items. A rating model's prediction is a monotonic
            function of the dot product: any link or logarithm is inverted, and the result is clipped
            to the scale. In a ranking model, a user with no positives has a zero vector.

        Example:
            >>> model = fastcf.TagALS(rank=16).fit(fastcf.synthetic())
            >>> vectors = model.embeddings()
            >>> score = model.score_pairs(vectors.user_ids[0], vectors.item_ids[5])
            >>> np.allclose(vectors.users[0] @ vectors.items[5], score, atol=1e-5)
            True
        """
        with use_threads(self.threads):
            return get_recommender(self).build_vectors(type(self).__name__)

    def similar_items(
        self,
        items: Any = None,
        n: int = 10,
        *,
        candidates: Any = None,
        exclude: Any = None,
        tags: Any = None,
    ) -> Recommendations:
        """Find the most similar items: by their factors, or else by their users and tags.

        Args:
            items: one known id or several; by default, all.
            n: the maximum number of results per item.
            candidates, exclude, tags: as for `recommend`, with the query item in place of the user.

        Returns:
            Up to items x n rows. `user` holds the query item, and `score` the cosine.

        Example:
            >>> model = fastcf.ItemKNN().fit(fastcf.Dataset(interactions=([1, 2, 2], [5, 7, 9])))
            >>> model.similar_items(7).item
            array([9])
        """
        with use_threads(self.threads):
            return get_recommender(self).find_similar_items(items, n, candidates, exclude, tags)

    def explain(self, user: Any, item: Any, n: int = 5) -> Explanation:
        """Attribute a score to the user's past items and to tags.

        Args:
            user, item: one id each; the item must be known.
            n: the maximum number of items, and of tags.

        Returns:
            The score and its largest attributions, which are empty if the scorer has none.

        Example:
            >>> model = fastcf.ItemKNN().fit(fastcf.Dataset(interactions=([1, 2, 2], [7, 7, 9])))
            >>> [reason.id for reason in model.explain(1, 9).items]
            [7]
        """
        with use_threads(self.threads):
            return get_recommender(self).explain_score(user, item, n)

    def top_tags(self, *, item: Any = None, user: Any = None, n: int = 10) -> list[Reason]:
        """Find an item's main tags, or a user's.

        Args:
            item, user: one known id, of either. A user's tags include those of their items.
            n: the maximum number of tags.

        Returns:
            (id, name, weight) tuples, where the weight is a fraction of all the taggings.

        Example:
            >>> data = fastcf.Dataset(tags=([1, 2], [7, 7], ["Noir", "noir"]))
            >>> fastcf.Popular().fit(data).top_tags(item=7)
            [Reason(id='noir', name='noir', weight=1.0)]
        """
        return get_recommender(self).find_top_tags(item, user, n)

    def fold_in(self, data: Dataset) -> Self:
        """Add rows without a refit. This model is not modified.

        Args:
            data: the new rows. Their users are recomputed, and so are cold items: those without
                positives or ratings in the fit. Other items keep their parameters.

        Returns:
            A new model, which is the same however the rows were batched.

        Example:
            >>> model = fastcf.Popular().fit(fastcf.Dataset(interactions=([1], [7])))
            >>> model.fold_in(fastcf.Dataset(interactions=([2], [9]))).recommend(1).item
            array([9])
        """
        validate_dataset_type(data, "fold_in")
        with use_threads(self.threads):
            return set_recommender(self.unfitted(), get_recommender(self).fold_in(data))

    def without(self, users: Any = None, items: Any = None) -> Self:
        """Remove users or items without a refit. This model is not modified.

        Args:
            users: known ids. They are deleted, with their rows and the tags that nobody else used.
                The item parameters that were fitted on those rows remain until a refit.
            items: known ids. They are never recommended again, even if `fold_in` adds rows for them.

        Returns:
            A new model.

        Example:
            >>> model = fastcf.Popular().fit(fastcf.Dataset(interactions=([1, 2, 2], [7, 7, 9])))
            >>> reduced = model.without(users=2, items=7)
            >>> reduced.data_.user_ids, reduced.recommend(3).item
            (array([1]), array([9]))
        """
        with use_threads(self.threads):
            return set_recommender(self.unfitted(), get_recommender(self).remove_ids(users, items))

    def with_rows(self, data: Dataset) -> Self:
        """Attach training rows to a model that was fitted on a cluster. Nothing is refitted.

        Args:
            data: all the training rows of some of its users, whose seen items can then be
                excluded.

        Returns:
            A new model; or this one, if it was not fitted on a cluster.

        Example:
            >>> model = fastcf.Popular().fit(data := fastcf.synthetic())
            >>> model.with_rows(data) is model
            True
        """
        validate_dataset_type(data, "with_rows")
        recommender = get_recommender(self)
        with use_threads(self.threads):
            updated = recommender.attach_rows(data)
        return self if updated is recommender else set_recommender(self.unfitted(), updated)

    def training_curve(self) -> RowTable:
        """Return the metrics that each step of the fit recorded.

        Returns:
            A table with a row for each step. It is empty for a model in closed form.

        Example:
            >>> list(fastcf.TagRec().fit(fastcf.synthetic()).training_curve().to_dict())
            ['step', 'train_rmse']
        """
        return RowTable([{"step": step, **row} for step, row in enumerate(self.history_, 1)])

    def save(self, path: PathLike | IO[bytes]) -> None:
        """Write one file, which `fastcf.load` reads. It holds the training rows too.

        Args:
            path: a local file, which is replaced atomically; or a binary file object, which is
                written from its current position and left open.

        Example:
            >>> fastcf.Popular().fit(fastcf.synthetic()).save("model.npz")
        """
        # Compiles the serving kernel now, so that a process that loads the file finds it cached.
        with use_threads(self.threads):
            get_recommender(self).warm_up()
        saving.save_model(path, type(self), self.get_params(), get_recommender(self))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Read the parameters, as in scikit-learn.

        Args:
            deep: scikit-learn passes it; it changes nothing.

        Returns:
            Each parameter's value by its name.

        Example:
            >>> fastcf.ItemKNN(20).get_params()["neighbours"]
            20
        """
        return {name: getattr(self, name) for name in self.parameter_specs}

    def set_params(self, **parameters: Any) -> Self:
        """Change parameters. A change to any but `threads` or `progress` discards the fit.

        Args:
            parameters: new values by their names.

        Returns:
            This model.

        Example:
            >>> fastcf.ItemKNN().set_params(neighbours=20)
            ItemKNN(neighbours=20)
        """
        validate_parameter_names(type(self), parameters)
        for name, value in parameters.items():
            if name not in RUNTIME_PARAMETERS and not np.array_equal(value, getattr(self, name)):
                self._recommender = None
            setattr(self, name, value)
        return self

    def unfitted(self) -> Self:
        """Copy the parameters, without the fit.

        Returns:
            A new model.

        Example:
            >>> fastcf.ItemKNN(20).fit(fastcf.synthetic()).unfitted()
            ItemKNN(neighbours=20)
        """
        return type(self)(**self.get_params())

    @property
    def data_(self) -> Dataset:
        """The rows that were fitted or folded in, except those of removed users and items."""
        return get_recommender(self).state.active_data

    @property
    def scorer_(self) -> Any:
        """The fitted `Scorer`, which uses the codes of the training data."""
        return get_recommender(self).state.fitted.scorer

    @property
    def history_(self) -> list[dict[str, float]]:
        """The rows of `training_curve`."""
        return list(self.scorer_.training_curve)

    def __reduce__(self) -> tuple[Any, ...]:
        return saving.reduce_model(type(self), self.get_params(), self._recommender)

    def __repr__(self) -> str:
        """Show the subclass's parameters, and the shared keyword-only ones that are not default."""
        arguments = []
        for field in sorted(dataclasses.fields(self), key=lambda field: field.kw_only is True):
            if not field.init:
                continue
            value = getattr(self, field.name)
            if not field.kw_only or value != field.default:
                arguments.append(f"{field.name}={value!r}")
        return f"{type(self).__name__}({', '.join(arguments)})"


Model.parameter_specs = build_parameter_specs(Model, {})
ModelT = TypeVar("ModelT", bound=Model)


def get_recommender(model: Model) -> Recommender:
    """Return the recommender of a fitted model, or raise NotFittedError."""
    if model._recommender is None:
        raise NotFittedError(f"this {type(model).__name__} is not fitted; call fit first")
    return model._recommender


def set_recommender(model: ModelT, recommender: Recommender | None) -> ModelT:
    """Replace the recommender of `model`, and return `model`."""
    model._recommender = recommender
    return model


def fit_model(
    model: ModelT,
    data: Dataset,
    learn: Callable[[Dataset], Scorer],
    create_state: Callable[[Dataset, Scorer, float | None], FittedState] = FittedState,
) -> ModelT:
    """Validate the inputs, call `learn`, validate its result and store that in `model`.

    Args:
        model: it is changed only if every step succeeds.
        data: the training data.
        learn: `model.learn`, or a replacement such as the fit on a cluster.
        create_state: is called with the data, the scorer and `model.threshold`.
    """
    model_name = type(model).__name__
    validate_parameters(model)
    validate_item_tag_overlap(data.contents)
    if model.is_ranking_model and model.threshold is None and data.has_explicit_ratings:
        validate_default_threshold(data.pairs.data, data.rating_statistics)
    with (
        use_threads(model.threads),
        report_progress(model_name, model.progress),
        translate_memory_errors(model_name),
    ):
        scorer = learn(data)
    scorer_name = type(scorer).__name__
    if not isinstance(scorer, Scorer):
        raise InputError(f"{model_name}.learn must return a fastcf.Scorer, got {scorer_name}")
    fitted = create_state(data, scorer, model.threshold)
    try:
        fitted.validate_shapes()
    except ValueError as error:
        raise InputError(f"{model_name}.learn returned an invalid {scorer_name}: {error}") from None
    return set_recommender(model, Recommender.from_fitted_state(fitted))


def validate_parameters(model: Model) -> None:
    """Raise InputError for the first parameter whose value violates its declared rule."""
    for name, value in model.get_params().items():
        model.parameter_specs[name].rule.validate_arguments(**{name: value})


def validate_parameter_names(model_class: type[Model], parameters: dict[str, Any]) -> None:
    """Raise InputError for the first key of `parameters` that `model_class` does not declare."""
    for name in parameters:
        if name not in model_class.parameter_specs:
            known_names = ", ".join(model_class.parameter_specs)
            raise InputError(f"{model_class.__name__} has no {name!r}; it has {known_names}")


def validate_dataset_type(data: Any, method_name: str) -> None:
    """Raise InputError unless `data`, an argument of `method_name`, is a `Dataset`."""
    if not isinstance(data, Dataset):
        raise InputError(f"{method_name} takes a fastcf.Dataset, got {type(data).__name__}")


def _validate_class_body(model_class: type[Model]) -> None:
    """Raise TypeError if a subclass declares a parameter in a way that would be ignored."""
    class_name = model_class.__name__
    if "__init__" in vars(model_class):
        raise TypeError(
            f"{class_name} defines __init__, whose arguments copies and files would lose. "
            "Declare each as a field instead, as in `k: int = fastcf.parameter(5)`"
        )
    annotations = inspect.get_annotations(model_class)
    for name in model_class.parameter_specs:
        if name in vars(model_class) and name not in annotations:
            raise TypeError(
                f"{class_name}.{name} needs an annotation to be that parameter's default"
            )


def _add_parameter_docs(docstring: str, specs: dict[str, ParameterSpec]) -> str:
    """Return a subclass's `docstring` with an Args section before its example."""
    lines = ["Args:"]
    for name, spec in specs.items():
        if name not in Model.parameter_specs:
            lines.append(f"    {format_parameter_doc(name, spec)}")
    lines.append("    seed, threads, progress, threshold: as for every `fastcf.Model`.")
    arguments = "\n".join(lines)
    description, heading, example = docstring.partition("Example:")
    return f"{description.rstrip()}\n\n{arguments}\n\n{heading}{example}".strip()
