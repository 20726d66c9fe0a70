"""Directories, globs and lists of paths, read as one table."""

import shutil

import numpy as np
import polars as pl
import pytest

import fastcf
from fastcf import InputError
from fastcf.evaluation.external_lists import read_external_lists
from fastcf.io.reading import read_request_table
from fastcf.io.schema.options import TableOptions
from tests.helpers.tables import (
    get_ratings,
    get_weights,
    write_texts,
)

WRITERS = {
    ".parquet": pl.DataFrame.write_parquet,
    ".csv": pl.DataFrame.write_csv,
    ".json": pl.DataFrame.write_ndjson,
    ".xlsx": pl.DataFrame.write_excel,
}
FIRST_TABLE = {"user": [1, 2], "item": [7, 7], "rating": [5, 3]}
SECOND_TABLE = {"rating": [1.5, 4.0], "item": [7, 8], "user": [1, 3]}
EXPECTED_RATINGS = {(1, 7): 1.5, (2, 7): 3, (3, 8): 4}


@pytest.fixture
def directory(tmp_path):
    return tmp_path / "table"


@pytest.fixture(params=WRITERS)
def write_files(request, directory):
    def write_tables(*tables, partitions=None):
        paths = []
        for index, table in enumerate(tables):
            parent = directory / partitions[index] if partitions else directory
            parent.mkdir(parents=True, exist_ok=True)
            paths.append(parent / f"part-{index}{request.param}")
            WRITERS[request.param](pl.DataFrame(table), paths[-1])
        return paths

    return write_tables


def read_ratings(paths, **options):
    return get_ratings(fastcf.read(ratings=paths, **options))


@pytest.mark.slow
def test_read_accepts_directory_glob_and_list(write_files, directory):
    paths = write_files(FIRST_TABLE, SECOND_TABLE, pl.DataFrame(FIRST_TABLE).clear())
    write_texts(directory, {"_SUCCESS": "", ".part-0.crc": "crc", "_temporary/0/part-9.csv": "x"})
    for argument in (directory, f"{directory}/*", directory / "**" / "part-?.*", paths, (*paths,)):
        assert read_ratings(argument) == EXPECTED_RATINGS
    assert read_ratings(paths[::-1]) == EXPECTED_RATINGS | {(1, 7): 5}


def test_read_accepts_files_for_every_table(write_files, directory):
    write_files({"user": [1], "item": [7], "tag": ["a"]}, {"user": [2], "item": [8], "tag": ["b"]})
    for table in ("interactions", "tags", "item_tags"):
        assert fastcf.read(**{table: directory}).item_ids.tolist() == [7, 8]
    assert read_request_table(directory, "users", TableOptions()).ids[
        "user"
    ].row_values.tolist() == [1, 2]


def test_table_of_lists_accepts_list_of_paths(directory):
    write_texts(directory, {"a.csv": "user,item\n1,8\n", "b.csv": "user,item\n2,7\n"})
    table = read_external_lists([directory / "a.csv", directory / "b.csv"], None)
    assert table.ids["item"].row_values.tolist() == [8, 7]


def test_read_accepts_mixed_formats(tmp_path):
    pl.DataFrame(FIRST_TABLE).write_parquet(tmp_path / "000000_0")
    pl.DataFrame(SECOND_TABLE).write_csv(tmp_path / "new.csv")
    assert read_ratings(tmp_path) == EXPECTED_RATINGS


def test_read_adds_partition_columns(write_files, directory):
    partitions = [
        "user=1/event=thumbs%20up",
        "user=2/event=thumbs%20down",
        "user=__HIVE_DEFAULT_PARTITION__/event=thumbs%20up",
    ]
    paths = write_files(
        *({"item": items, "timestamp": [1] * len(items)} for items in ([7, 8], [7], [9])),
        partitions=partitions,
    )
    options = {"event_weights": {"thumbs up": 1, "thumbs down": -1}, "skip_anonymous": True}
    for argument in (directory, directory / "*" / "*" / "part-*", paths):
        data = fastcf.read(interactions=argument, **options)
        assert data.user_ids.tolist() == [1, 2]
        assert data.events.weight.tolist() == [1, 1, -1]


def test_read_prefers_stored_column_to_partition(tmp_path):
    pl.DataFrame(FIRST_TABLE).write_parquet(tmp_path / "table", partition_by="user")
    assert read_ratings(tmp_path / "table") == {(1, 7): 5, (2, 7): 3}


def test_read_ignores_partitions_above_directory(tmp_path):
    write_texts(tmp_path, {"run=3/table/a.csv": "user,item\n1,7\n"})
    assert not fastcf.read(interactions=tmp_path / "run=3" / "table").summary()["ignored"]


def test_read_accepts_files_without_header(directory):
    write_texts(directory, {"a.csv": "1,7,5\n2,7,3\n", "b.csv": "1,7,1.5\n3,8,4\n", "c.csv": ""})
    assert read_ratings(directory) == EXPECTED_RATINGS


def test_read_applies_separator_rules_to_files(directory):
    write_texts(
        directory,
        {"a.csv": "user;item;quantity\n'@a;7;3\n", "b.csv": "user;item;quantity\nb;7;2\n"},
    )
    assert fastcf.read(interactions=directory).user_ids.tolist() == ["@a", "b"]
    write_texts(directory, {"c.csv": "user;item;quantity\nc;7;1.200\n"})
    with pytest.raises(InputError, match=r"c\.csv, line 2.*1\.200"):
        fastcf.read(interactions=directory)


def test_read_requires_partition_role_choice_without_header(directory):
    write_texts(directory, {"user=1/a.csv": "7,5,1700000000\n", "user=2/a.csv": "7,3,1700000000\n"})
    with pytest.raises(InputError, match=r"columns=\{'user': 4\}"):
        read_ratings(directory)
    assert read_ratings(directory, columns={"user": 4}) == {(1, 7): 5, (2, 7): 3}


def test_read_decides_id_type_over_all_files(write_files, directory):
    write_files({"user": [1], "item": [7]}, {"user": [2], "item": ["007"]})
    data = fastcf.read(interactions=directory)
    assert (data.user_ids.tolist(), set(data.item_ids)) == ([1, 2], {"7", "007"})


def test_read_decides_roles_over_all_files(write_files, directory):
    likes = {"user": range(200), "item": [7] * 200, "outcome": [1] * 200}
    write_files(likes, {"user": [1], "item": [8], "outcome": [0]})
    with pytest.raises(InputError, match="'outcome' may tell likes from dislikes"):
        fastcf.read(interactions=directory)


def test_read_decides_date_order_over_all_files(write_files, directory):
    write_files(
        *({"user": [1], "item": [7], "date": [day]} for day in ("03/04/2020", "25/04/2020"))
    )
    times = fastcf.read(interactions=directory).events.time
    assert np.array_equal(
        times.view("datetime64[ns]"), np.array(["2020-04-03", "2020-04-25"], "M8")
    )


def test_read_rejects_time_units_that_differ_between_files(write_files, directory):
    times = (1_700_000_000, 1_700_000_000_000)
    write_files(*({"user": [1], "item": [7], "timestamp": [time]} for time in times))
    with pytest.raises(InputError, match=r"part-1.*mixed units"):
        fastcf.read(interactions=directory)


def test_read_error_names_file_and_line(write_files, directory):
    _, path = write_files(FIRST_TABLE, SECOND_TABLE | {"item": [7, None]})
    positions = {".parquet": "row 1", ".csv": "line 3", ".json": "object 2", ".xlsx": "row 3"}
    with pytest.raises(InputError, match=f"{path.name}, {positions[path.suffix]}: the item"):
        read_ratings(directory)


@pytest.mark.parametrize("name", ["stars", "timestamp"])
def test_read_rejects_files_with_different_columns(write_files, directory, name):
    second = pl.DataFrame(SECOND_TABLE).with_columns(pl.lit(1).alias(name))
    write_files(FIRST_TABLE, second.drop("rating") if name == "stars" else second)
    with pytest.raises(InputError, match=r"files disagree on their columns.*part-\d"):
        read_ratings(directory)


def test_read_rejects_conflicting_types_only_in_used_column(tmp_path):
    pl.DataFrame(FIRST_TABLE | {"time": [1, 2]}).write_parquet(tmp_path / "a.parquet")
    pl.DataFrame(SECOND_TABLE).with_columns(time=pl.date(2020, 1, 1)).write_parquet(
        tmp_path / "b.parquet"
    )
    with pytest.raises(
        InputError, match=r"'time': Int64 in .*a\.parquet, but Date in .*b\.parquet"
    ):
        read_ratings(tmp_path)
    assert read_ratings(tmp_path, columns={"time": None}) == EXPECTED_RATINGS


def test_read_accepts_json_files_with_different_unused_keys(directory):
    texts = {
        "a.json": '{"user": 1, "item": 7, "event": "view", "page": "home"}',
        "b.json": '{"user": 2, "item": 7, "event": "buy", "quantity": 2}',
    }
    write_texts(directory, texts)
    data = fastcf.read(interactions=directory, event_weights={"view": 1, "buy": 3})
    assert get_weights(data) == {(1, 7): 1, (2, 7): 6}
    assert data.summary()["ignored"] == ["interactions.page"]


def test_read_lists_layout_continues_across_files(directory):
    write_texts(directory, {"a.txt": "user items\n1 9 8", "b.txt": "user items\n2 7\n1 7\n"})
    data = fastcf.read(interactions=directory, layout="lists")
    assert set(get_weights(data)) == {(1, 9), (1, 8), (2, 7), (1, 7)}
    _, test = data.split(last=1)
    assert (1, 7) in get_weights(test)
    write_texts(directory, {"c.txt": "3 7\n4 NaN\n"})
    with pytest.raises(InputError, match=r"c\.txt, line 2"):
        fastcf.read(interactions=directory, layout="lists")


@pytest.mark.parametrize("argument", [[], [[1, 2], [7, 7]], pl.DataFrame(FIRST_TABLE)])
def test_read_rejects_argument_that_is_not_paths(argument):
    with pytest.raises(InputError, match=r"expected (a|at least one) path"):
        fastcf.read(ratings=argument)


def test_read_applies_options_to_every_format(write_files):
    table = {"user": [1, 2, 3], "item": [7, 7, 7], "rating": [5, -1, 3], "date": ["03/04/2020"] * 3}
    paths = write_files(table, table)
    for argument in (paths[0], paths):
        data = fastcf.read(ratings=argument, missing_values={"rating": [-1]}, day_first=True)
        assert get_ratings(data) == {(1, 7): 5, (3, 7): 3}
        assert set(data.events.time.view("datetime64[ns]")) == {np.datetime64("2020-04-03", "ns")}


def test_read_applies_options_to_matrix_market(tmp_path):
    header = "%%MatrixMarket matrix coordinate real general\n2 1 2\n"
    write_texts(tmp_path, {"a.mtx": header + "1 1 5\n2 1 -1\n"})
    assert read_ratings(tmp_path / "a.mtx", missing_values={"rating": [-1]}) == {(1, 1): 5}


def test_read_applies_options_to_known_data_set(directory):
    texts = {
        "ratings.csv": "userId,movieId,rating,date\n1,7,5,03/04/2020\n2,8,-1,03/04/2020\n",
        "movies.csv": "movieId,title,genres\n7,Heat,Crime\n8,Up,(no genres listed)\n",
    }
    write_texts(directory, texts)
    missing_values = {"rating": [-1], "tag": ["(no genres listed)"]}
    for path in (directory, shutil.make_archive(directory, "zip", directory)):
        data = fastcf.read(path, genres=True, missing_values=missing_values, day_first=False)
        assert get_ratings(data) == {(1, 7): 5}
        assert data.tag_ids.tolist() == ["crime"]
        assert data.events.time.view("datetime64[ns]")[0] == np.datetime64("2020-03-04")
