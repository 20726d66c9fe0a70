"""The base classes of the models that predict ratings."""

from typing import Any

from fastcf.kernels.runtime.launch import use_threads
from fastcf.kernels.runtime.layout import Floats
from fastcf.models.base import Model, get_recommender


class _PredictingModel(Model):
    """A model with a `predict` method, whether it is evaluated on ratings or on rankings."""

    def predict(self, users: Any, items: Any = None, *, times: Any = None) -> Floats:
        """Predict ratings. An unknown user or item gets the model's prior estimate.

        Args:
            users, items: ids, each of shape (pair_count,). A single user or item is broadcast.
                A frame with user and item columns can replace both arguments.
            times: each rating's timestamp, or one for all, in any format that `Dataset` accepts.
                Only `BayesianTagRec` and `TagBlend` use them, if they were fitted with timestamps.

        Returns:
            The ratings in the order of the pairs, shape (pair_count,).

        Example:
            >>> model = fastcf.ItemMean().fit(fastcf.Dataset(([1, 2, 2], [7, 7, 9], [5, 4, 2])))
            >>> model.predict(1, [7, 9])
            array([4.5, 2. ], dtype=float32)
        """
        recommender = get_recommender(self)
        with use_threads(self.threads):
            return recommender.predict(users, items, times)


class PredictiveStdModel(_PredictingModel):
    """A model that also estimates the standard deviation of its predictive distribution."""

    def predict_std(self, users: Any, items: Any = None) -> Floats:
        """Estimate each rating's standard deviation, from the noise and the posterior variance.

        Args:
            users, items: the pairs, as for `predict`.

        Returns:
            Shape (pair_count,). A 90% interval is the prediction plus or minus 1.645 times this.

        Example:
            >>> model = fastcf.BayesianTagRec(sweeps=20).fit(fastcf.synthetic())
            >>> known_user_std, unknown_user_std = model.predict_std([1, -1], 2)
            >>> bool(known_user_std < unknown_user_std)
            True
        """
        recommender = get_recommender(self)
        with use_threads(self.threads):
            return recommender.predict_std(users, items)


class RatingModel(_PredictingModel):
    """A model that also predicts ratings, and is evaluated and tuned by its prediction error.

    In addition to `score`, its scorer has `predict(users, items)`. That method takes two arrays of
    codes of shape (pair_count,), with -1 for an unknown id, and returns ratings of the same shape.

    Example:
        >>> class Constant(fastcf.Scorer):
        ...     mean: float
        ...
        ...     def score(self, query):
        ...         return np.full(query.ratings.shape, self.mean)
        ...
        ...     def predict(self, users, items):
        ...         return np.full(len(users), self.mean)
        >>> class Mean(fastcf.RatingModel):
        ...     def learn(self, data):
        ...         return Constant(data.ratings.data.mean())
        >>> Mean().fit(fastcf.Dataset(([1, 2], [7, 9], [5, 2]))).predict(1, 9)
        array([3.5], dtype=float32)
    """

    is_ranking_model = False
