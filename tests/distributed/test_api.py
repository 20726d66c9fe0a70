"""`fit` and `recommend` on a cluster of two worker processes, on loopback."""

import contextlib
import os
import signal

import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import polars as pl
import pytest

import fastcf
from fastcf import Dataset, InputError
from fastcf.distributed import fit, recommend, shards
from tests.helpers import samples
from tests.helpers.cli import run_command
from tests.helpers.evaluation import get_metric_rows
from tests.helpers.samples import assert_same_recommendations

pytestmark = pytest.mark.slow

TRAIN, TEST = fastcf.synthetic().split()
_RATING_ROWS, _TAGGING_ROWS = samples.decode_rows(TRAIN)
RATINGS = pd.DataFrame(_RATING_ROWS, columns=["user", "item", "rating"])
FRAMES = {"ratings": RATINGS, "tags": pd.DataFrame(_TAGGING_ROWS, columns=["user", "item", "tag"])}


@contextlib.contextmanager
def start_cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        cluster.get_client() as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client():
    with start_cluster() as client:
        yield client


@pytest.fixture
def disposable_client():
    """Dask does not always replace a killed worker, so a test that kills one needs a new cluster."""
    with start_cluster() as client:
        yield client


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    """A directory of shuffled Parquet partitions for each of FRAMES."""
    directory = tmp_path_factory.mktemp("tables")
    for name, frame in FRAMES.items():
        shuffled = dd.from_pandas(frame.sample(frac=1, random_state=0), 3, sort=False)
        shuffled.to_parquet(directory / name, write_index=False)
    return {name: directory / name for name in FRAMES}


def convert_to_dask(frames):
    return {name: dd.from_pandas(frame, 2) for name, frame in frames.items()}


def compute_rmse(model, test):
    return fastcf.evaluate(model, test)["rmse"]


@pytest.mark.parametrize("model_class", [fastcf.TagRec, fastcf.BayesianTagRec])
def test_fit_matches_local_rmse(client, paths, model_class):
    model = fit(model_class(), **paths, client=client)
    local_model = model_class().fit(Dataset(**FRAMES))
    assert compute_rmse(model, TEST) == pytest.approx(compute_rmse(local_model, TEST), abs=0.002)
    assert model.recommend(-1).item.tolist() == local_model.recommend(-1).item.tolist()
    assert model.data_.n_pairs == 0
    state_counts = client.run(lambda: len(shards._worker_states))
    assert list(state_counts.values()) == [0, 0]


def test_unknown_user_gets_recent_popularity_of_all_shards(client, tmp_path):
    log = samples.generate_news_log()
    model = fastcf.TagALS(rank=4, sweeps=1)
    expected = model.unfitted().fit(Dataset(interactions=log)).recommend(-1)
    fit(model, interactions=dd.from_pandas(log, 3), client=client).save(tmp_path / "model.npz")
    loaded = fastcf.load(tmp_path / "model.npz")
    assert_same_recommendations(loaded.recommend(-1), expected)
    assert loaded.recommend(-1).item.min() >= 560
    top_item = expected.item[0]
    users = log.user[log.item == top_item].unique()
    attached = loaded.with_rows(Dataset(interactions=log[log.user.isin(users)]))
    assert top_item not in attached.without(users=users).recommend(-1).item


def test_fit_supports_times_high_ranks_and_titles(client):
    ratings = pd.DataFrame(fastcf.example()["ratings"])
    train = ratings.iloc[0::2]
    test = ratings.iloc[1::2]
    titles = pd.DataFrame({"item": ["Dry Ranch"], "title": ["The Dry Ranch"]})
    tables = {"ratings": dd.from_pandas(train, 2), "item_tags": dd.from_pandas(titles, 1)}
    model = fit(fastcf.BayesianTagRec(50, 20), **tables, client=client)
    local_model = fastcf.BayesianTagRec(50, 20).fit(Dataset(train))
    assert model.data_.item_names == {"Dry Ranch": "The Dry Ranch"}
    with pytest.raises(InputError, match="stayed on the cluster"):
        model.predict(test, times=test.time)
    attached = model.with_rows(Dataset(train[train.user == "ann"])).with_rows(Dataset(train))
    assert len(attached.data_.events) == len(train)
    test_data = Dataset(test)
    timed_rmse = compute_rmse(attached, test_data)
    assert timed_rmse < compute_rmse(model, test_data) - 0.02
    assert timed_rmse == pytest.approx(compute_rmse(local_model, test_data), abs=0.01)


def test_cfui_with_text_ids_matches_local_lists(client):
    frames = {name: frame.astype({"user": str, "item": str}) for name, frame in FRAMES.items()}
    model = fit(fastcf.CFUI(), **convert_to_dask(frames), client=client)
    local_model = fastcf.CFUI().fit(Dataset(**frames))
    users = local_model.data_.user_ids[:500]
    attached = model.with_rows(Dataset(**frames))
    assert np.mean(attached.recommend(users).item == local_model.recommend(users).item) > 0.995
    assert (attached.data_.item_tag_counts != model.data_.item_tag_counts).nnz == 0
    assert model.recommend(users[:3]).item.tolist() == attached.recommend(users[:3]).item.tolist()
    with pytest.raises(InputError, match="stayed on the cluster"):
        model.recommend(users[:3], n=150)


def test_tag_als_matches_local_lists(client, paths):
    data = Dataset(**FRAMES)
    users = data.user_ids[:500]
    model = fit(fastcf.TagALS(), **paths, client=client)
    expected = fastcf.TagALS().fit(data).recommend(users)
    actual = model.with_rows(data).recommend(users)
    assert np.mean(actual.item == expected.item) > 0.99
    np.testing.assert_allclose(actual.score, expected.score, atol=1e-3)
    assert len(model.recommend(users, exclude_seen=False)) == 5000
    with pytest.raises(InputError, match="stayed on the cluster"):
        model.recommend(users)


def test_excluding_seen_items_requires_the_training_rows(client, paths, tmp_path):
    fit(fastcf.TagRec(epochs=3), **paths, client=client).save(tmp_path / "model")
    model = fastcf.load(tmp_path / "model")
    assert len(model.recommend(1, exclude_seen=False)) == len(model.recommend_for([1])) == 10
    attached = model.with_rows(Dataset(RATINGS.query("user == 1")))
    for request in (
        lambda: model.recommend(1),
        lambda: attached.recommend(2),
        lambda: model.explain(1, 1),
    ):
        with pytest.raises(InputError, match="with_rows"):
            request()
    recommend(model, tmp_path / "lists", **paths, client=client)
    result = pl.read_parquet(tmp_path / "lists")
    assert len(result) == 10 * len(model.data_.users)
    assert result.join(pl.from_pandas(RATINGS), on=["user", "item"]).is_empty()
    assert result.filter(user=1)["item"].to_list() == attached.recommend(1).item.tolist()
    with pytest.raises(InputError, match="new or empty"):
        recommend(model, tmp_path / "lists", **paths, client=client)


def test_recommend_serves_a_local_model(client, tmp_path):
    model = fastcf.ItemKNN().fit(TRAIN)
    output_paths = recommend(model, tmp_path, 3, client=client)
    assert pl.read_parquet(output_paths).equals(model.recommend(n=3).to_polars())


def test_compare_and_tune_accept_a_client(client):
    models = [fastcf.Biases(), fastcf.ItemMean()]
    actual = fastcf.compare(models, TRAIN, client=client)
    assert get_metric_rows(actual) == get_metric_rows(fastcf.compare(models, TRAIN))
    assert len(fastcf.tune(fastcf.Biases(), TRAIN, 6, client=client).trials) == 6


def test_compare_sends_a_class_that_workers_cannot_import(client):
    class LocalScorer(fastcf.Scorer):
        def score(self, query):
            return query.seen.toarray().cumsum(axis=1)

    class LocalModel(fastcf.Model):
        def learn(self, data):
            return LocalScorer()

    actual = fastcf.compare([LocalModel()], TRAIN, repeats=2, client=client)
    expected = fastcf.compare([LocalModel()], TRAIN, repeats=2)
    assert get_metric_rows(actual) == get_metric_rows(expected)


def test_commands_accept_a_scheduler(client, paths, tmp_path):
    scheduler = "--scheduler", client.scheduler.address
    ratings = "--ratings", paths["ratings"]
    model_path = tmp_path / "model.npz"
    run_command("fit", *ratings, "--model", "tagrec", "--out", model_path, *scheduler)
    run_command("recommend", model_path, *ratings, "--out", tmp_path / "lists", *scheduler)
    assert len(list((tmp_path / "lists").iterdir())) == 2
    message = run_command("fit", "--genres", "--out", model_path, *scheduler, exit_code=1)
    assert "--genres" in message
    assert "--scheduler" in message
    csv_path = tmp_path / "ratings.csv"
    RATINGS.to_csv(csv_path, index=False)
    output = run_command("recommend", model_path, "--user", 1, "--ratings", csv_path)
    assert output.count("\n") == 11
    options = "--quick", "--tables-only", "--out", tmp_path / "report"
    run_command("reproduce", "tagrec", tmp_path, *options, *scheduler)
    assert (tmp_path / "report/report.html").exists()


def test_fit_rejects_invalid_input(client, paths):
    with pytest.raises(InputError, match="no cluster form"):
        fit(fastcf.Biases(), **paths, client=client)
    with pytest.raises(InputError, match="needs ratings"):
        fit(fastcf.TagRec(), tags=paths["tags"], client=client)
    nan_ratings = dd.from_pandas(RATINGS.assign(rating=np.nan), 2)
    with pytest.raises(InputError, match=r"ratings, row \d+.*missing_values="):
        fit(fastcf.TagRec(), ratings=nan_ratings, client=client)


def test_fit_accepts_one_row(client):
    ratings = dd.from_pandas(RATINGS[:1], 1)
    model = fit(fastcf.BayesianTagRec(sweeps=4), ratings=ratings, client=client)
    assert model.predict(0, 0) == RATINGS.rating[0]


@pytest.mark.parametrize(
    "model",
    [fastcf.TagRec(epochs=12), fastcf.BayesianTagRec(sweeps=6), fastcf.CFUI(), fastcf.TagALS()],
    ids=lambda model: type(model).__name__,
)
def test_fit_recovers_from_a_killed_worker(disposable_client, paths, monkeypatch, model):
    client = disposable_client
    call_workers = shards.DaskShards.call_workers
    killed_pids = []

    def fit_and_recommend():
        fitted = fit(model.unfitted(), **paths, client=client)
        return fitted.with_rows(Dataset(**FRAMES)).recommend()

    def kill_worker_and_call(self, *arguments):
        if len(self._call_log) == 7 and not killed_pids:
            (addresses,) = client.who_has([self._shards[0].future]).values()
            killed_pids.append(client.run(os.getpid)[addresses[0]])
            os.kill(killed_pids[0], signal.SIGKILL)
        return call_workers(self, *arguments)

    expected = fit_and_recommend()
    monkeypatch.setattr(shards.DaskShards, "call_workers", kill_worker_and_call)
    assert_same_recommendations(fit_and_recommend(), expected)
    assert killed_pids


def test_fit_reads_a_pandas_index_as_a_column(client, tmp_path):
    frame = RATINGS.assign(price=RATINGS.item % 7 + 5000)
    path = tmp_path / "indexed.parquet"
    frame.set_index("user").to_parquet(path)
    expected = sorted(set(frame.user))
    assert fastcf.read(ratings=path).user_ids.tolist() == expected
    for source in (path, dd.read_parquet(path)):
        model = fit(fastcf.TagRec(epochs=3), ratings=source, client=client)
        assert sorted(model.data_.user_ids) == expected


@pytest.mark.parametrize("model_class", [fastcf.TagRec, fastcf.BayesianTagRec])
@pytest.mark.parametrize(("distribution", "threshold"), [("outlier", 2.75), ("long tail", 0)])
def test_fit_handles_irregular_ratings_as_a_local_fit(client, model_class, distribution, threshold):
    frame = RATINGS.copy()
    if distribution == "outlier":
        frame.loc[5, "rating"] = 99
    else:
        frame["rating"] = np.exp(frame.rating + np.random.default_rng(0).normal(0, 1, len(frame)))
    train = frame[frame.index % 7 != 0]
    test = Dataset(frame[::7])
    model = fit(model_class(), ratings=dd.from_pandas(train, 2), client=client)
    local_model = model_class().fit(Dataset(train))
    assert model.data_.threshold == local_model.data_.threshold == threshold
    expected = fastcf.evaluate(local_model, test)
    assert fastcf.evaluate(model, test) == pytest.approx(expected, rel=0.01)


def test_fit_treats_zero_weights_as_a_local_fit(client):
    frames = FRAMES | {"ratings": RATINGS.assign(affinity=RATINGS.item % 2)}
    dask_frames = convert_to_dask(frames)
    model = fit(fastcf.TSA(), **dask_frames, columns={"weight": "affinity"}, client=client)
    local_model = fastcf.TSA().fit(Dataset(**frames, columns={"weight": "affinity"}))
    assert_same_recommendations(model.recommend(-1), local_model.recommend(-1))
    assert (model.recommend(-1).item % 2).tolist() == [1] * 10
    with pytest.raises(InputError, match="no column 'afinity'"):
        fit(fastcf.TSA(), **dask_frames, columns={"weight": "afinity"}, client=client)


def test_output_paths_reject_a_url(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = fastcf.Popular().fit(TRAIN)
    for write_output in (
        lambda path: recommend(model, path, client=client),
        lambda path: fastcf.compare([model], TRAIN, checkpoints=path),
        model.save,
    ):
        with pytest.raises(InputError, match="URL"):
            write_output("memory://lists")
    assert not list(tmp_path.iterdir())


def test_fit_reads_an_event_log_and_item_table_as_a_local_fit(client, tmp_path):
    log = RATINGS.copy()
    log["action"] = np.where(log.pop("rating") > 3, "buy", "skip")
    log["item"] = log["item"].astype(np.uint64) + np.uint64(2**63 - 100)
    log["user"] = log["user"].where(log.index % 50 > 0)
    items = log["item"].unique()
    genre_lists = [[f"g{index % 7}", f"h{index % 3}"] for index in range(len(items))]
    options = {"event_weights": {"buy": 5, "skip": 0}, "skip_anonymous": True}
    for genres in (genre_lists, list(map("|".join, genre_lists))):
        item_table = pd.DataFrame({"id": items, "title": "A film", "genres": genres})
        frames = {"interactions": log, "item_tags": item_table}
        table_paths = {name: tmp_path / name for name in frames}
        for name, frame in frames.items():
            frame.to_parquet(table_paths[name], index=False)
        model = fit(fastcf.TSA(), **table_paths, **options, client=client)
        local_model = fastcf.TSA().fit(Dataset(**frames, **options))
        assert model.data_.item_names == local_model.data_.item_names != {}
        assert (model.data_.item_tag_counts != local_model.data_.item_tag_counts).nnz == 0
        assert_same_recommendations(model.recommend(-1), local_model.recommend(-1))
