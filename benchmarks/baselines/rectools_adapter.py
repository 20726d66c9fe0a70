"""RecTools' pipeline from an event log to metrics."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from rectools import metrics
from rectools.dataset import Dataset, Interactions
from rectools.model_selection import LastNSplitter, TimeRangeSplitter
from scipy.io import mmread

# With these options, RecTools' splitters do only what fastcf's do.
NO_FILTERS = {"filter_cold_users": False, "filter_cold_items": False, "filter_already_seen": False}


def build_interactions(frame: pd.DataFrame) -> Interactions:
    """Wrap `frame`, whose ids must already be small integers."""
    return Interactions(frame if "weight" in frame else frame.assign(weight=1.0))


def split_interactions(
    interactions: Interactions, last: int | None = None, at: str | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the training and the test frame. `last` and `at` are those of `Dataset.split`."""
    if last:
        splitter = LastNSplitter(last, **NO_FILTERS)
    else:
        end_time = interactions.df.datetime.max().floor("D") + pd.Timedelta(days=1)
        splitter = TimeRangeSplitter(f"{(end_time - pd.Timestamp(at)).days}D", **NO_FILTERS)
    train_rows, test_rows, _ = next(splitter.split(interactions))
    return interactions.df.iloc[train_rows], interactions.df.iloc[test_rows]


def convert_recommendations(recommendations) -> pd.DataFrame:
    """Return fastcf's recommendations as a frame with RecTools' column names."""
    column_names = {"user": "user_id", "item": "item_id", "position": "rank"}
    return recommendations.to_pandas().rename(columns=column_names)


def compute_metrics(
    recommendations: pd.DataFrame, test: pd.DataFrame, train: pd.DataFrame, n: int
) -> dict[str, float]:
    """Return the metrics at `n`, with fastcf's names and definitions. Pairs must be distinct."""
    definitions = {
        "precision": metrics.Precision(n),
        "recall": metrics.Recall(n),
        "ndcg": metrics.NDCG(n, divide_by_achievable=True),
        "map": metrics.MAP(n),
        "hit_rate": metrics.HitRate(n),
        "mrr": metrics.MRR(n),
        "novelty": metrics.MeanInvUserFreq(n),
        "popularity_bias": metrics.AvgRecPopularity(n),
    }
    values = metrics.calc_metrics(definitions, recommendations, test, train)
    values["popularity_bias"] /= train.user_id.nunique()
    return {f"{name}@{n}": value for name, value in values.items()}


def build_dataset(frame: pd.DataFrame, event_weights: Mapping[str, float] | None = None) -> Dataset:
    """Convert a frame with user and item columns, and optionally time, and event or weight."""
    timestamps = frame.get("time", 0)
    if "time" in frame and frame.time.dtype.kind == "i":
        timestamps = pd.to_datetime(timestamps, unit="s")
    weights = frame.event.map(event_weights) if "event" in frame else frame.get("weight", 1.0)
    columns = {
        "user_id": frame.user,
        "item_id": frame["item"],
        "weight": weights,
        "datetime": timestamps,
    }
    return Dataset.construct(pd.DataFrame(columns, copy=False))


def _read_adjacency_lists(path: Path) -> pd.DataFrame:
    lines = [np.fromstring(line, np.int64, sep=" ") for line in path.read_text().splitlines()]
    lengths = [len(line) - 1 for line in lines]
    return pd.DataFrame(
        {
            "user": np.repeat([line[0] for line in lines], lengths),
            "item": np.concatenate([line[1:] for line in lines]),
            "time": np.concatenate([np.arange(length) for length in lengths]),
        }
    )


def read_dataset(path: Path, event_weights: Mapping[str, float]) -> Dataset:
    """Read `path` with the fastest parser of pandas or SciPy, since RecTools has no readers."""
    if path.suffix == ".csv":
        frame = pd.read_csv(path, engine="pyarrow", dtype={"event": "category"})
    elif path.suffix == ".jsonl":
        frame = pd.read_json(path, lines=True, engine="pyarrow")
    elif path.suffix == ".parquet":
        frame = pd.read_parquet(path)
    elif path.suffix == ".mtx":
        matrix = mmread(path)
        frame = pd.DataFrame({"user": matrix.row, "item": matrix.col, "weight": matrix.data})
    else:
        frame = _read_adjacency_lists(path)
    return build_dataset(frame, event_weights)
