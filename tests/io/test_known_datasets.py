"""The MovieLens and HetRec data sets."""

import zipfile

import numpy as np
import pandas as pd
import pytest

import fastcf
from fastcf import InputError
from tests.helpers.samples import decode_rows
from tests.helpers.tables import (
    UNIX_TIME,
)

EXPECTED_RATINGS = [(1, 10, 4.5), (1, 20, 3.0), (2, 10, 1.0)]
LAYOUTS = {
    "100k": {"u.data": "1\t10\t4.5\t9\n1\t20\t3\t9\n2\t10\t1\t9\n", "u.item": "10|Léon, The|x\n"},
    "10m": {
        "ratings.dat": "1::10::4.5::9\n1::20::3::9\n2::10::1::9\n",
        "movies.dat": "10::Léon, The::Drama|Crime\n",
    },
    "20m": {
        "ratings.csv": "userId,movieId,rating,timestamp\n1,10,4.5,9\n1,20,3,9\n2,10,1,9\n",
        "movies.csv": 'movieId,title,genres\n10,"Léon, The",Drama\n',
    },
    "hetrec": {
        "user_ratedmovies.dat": "userID\tmovieID\trating\tdate_day\n1\t10\t4.5\t9\n1\t20\t3\t9\n2\t10\t1\t9\n",
        "movies.dat": "id\ttitle\n10\tLéon, The\n",
        "tags.dat": "id\tvalue\n1\tearth\n",
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_read_accepts_known_layout_as_directory_and_zip(tmp_path, layout):
    (tmp_path / "set").mkdir()
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        for name, text in LAYOUTS[layout].items():
            (tmp_path / "set" / name).write_text(text, "latin-1")
            archive.writestr(f"ml/{name}", text)
    for path in ("set", "set.zip"):
        data = fastcf.read(tmp_path / path)
        assert decode_rows(data) == (EXPECTED_RATINGS, [])
        assert data.item_names == {10: "Léon, The"}


def test_read_rejects_path_without_data_set(tmp_path):
    with pytest.raises(InputError, match="no file or directory"):
        fastcf.read(tmp_path / "absent")
    with pytest.raises(InputError, match="ratings="):
        fastcf.read(tmp_path)


def test_read_uses_train_txt_only_with_tag_header(tmp_path):
    (tmp_path / "train.txt").write_text("1 7 5\n2 7 4\n")
    with pytest.raises(InputError, match="is not the directory or zip"):
        fastcf.read(tmp_path)
    (tmp_path / "train.txt").write_text("user item tagID\n1 7 5\n")
    assert fastcf.read(tmp_path).n_taggings == 1


def test_read_rejects_invalid_byte_in_table_but_not_in_names(read_contents, tmp_path):
    with pytest.raises(InputError, match="line 3 has a byte that is not UTF-8"):
        read_contents(tags="1,1,café\n1,2,café\n".encode() + b"1,3,na\xefve\n")
    directory = tmp_path / "set"
    directory.mkdir()
    (directory / "ratings.dat").write_text(f"1::10::4::{UNIX_TIME}\n")
    (directory / "movies.dat").write_bytes("10::Ёж::Drama\n".encode("cp1251"))
    assert fastcf.read(directory, encoding="cp1251").item_names == {10: "Ёж"}
    (directory / "movies.dat").write_bytes("10::Léon::Drama\n".encode() + b"11::\x81::Drama\n")
    assert fastcf.read(directory).item_names[10] == "Léon"


@pytest.mark.slow
def test_read_gives_published_counts_of_real_data(real_data):
    movies = fastcf.read(real_data / "ml-latest-small")
    assert (movies.n_ratings, movies.n_taggings, len(movies.users)) == (100_836, 3683, 610)
    lastfm = fastcf.read(real_data / "hetrec-lastfm")
    assert (lastfm.n_ratings, lastfm.n_taggings, lastfm.tag_names[1]) == (0, 186_479, "metal")
    assert lastfm.item_names[1] == "MALICE MIZER"
    assert "español" in lastfm.tag_names.values()
    for name, tagging_count in (("hetrec-movielens", 47_957), ("hetrec-delicious", 271_417)):
        data = fastcf.read(real_data / name)
        assert (data.n_taggings, data.tag_ids.dtype) == (tagging_count, np.int64)


@pytest.mark.slow
def test_read_converts_genres_to_item_tags(real_data, tmp_path):
    directory = real_data / "ml-latest-small"
    catalog = fastcf.read(item_tags=directory / "movies.csv")
    assert (len(catalog.tags), catalog.anonymous_tag_counts.nnz) == (20, 22_084)
    data = fastcf.read(directory, genres=True)
    assert (data.n_taggings, data.anonymous_tag_counts.nnz, data.item_names) == (
        3683,
        22_084,
        catalog.item_names,
    )
    (tmp_path / "u.data").write_text("1\t10\t4\t881250949\n")
    (tmp_path / "u.item").write_text("10|Up|date||url|0|1" + "|0" * 16 + "|1\n")
    assert fastcf.read(tmp_path, genres=True).tag_ids.tolist() == ["action", "western"]


@pytest.mark.slow
def test_read_marks_played_artists_as_seen(real_data):
    directory = real_data / "hetrec-lastfm"
    seen, tagged, played = (
        fastcf.read(directory, play_counts=value) for value in (None, False, True)
    )
    assert seen.positives().nnz == tagged.n_pairs == 71_064
    assert (played.positives().nnz, played.weights.max()) == (seen.n_pairs, 352_698)
    lists = fastcf.Popular().fit(seen).recommend().to_pandas()
    plays = pd.read_csv(
        directory / "user_artists.dat", sep="\t", header=0, names=["user", "item", "n"]
    )
    assert not lists.empty
    assert lists.merge(plays).empty
    assert seen.prune(10, 10).positives().nnz == tagged.prune(10, 10).n_pairs
