"""Tables of item tags and names, and the weights of tags."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastcf
from fastcf import Dataset, InputError
from tests.helpers.samples import decode_rows
from tests.helpers.tables import (
    encode_parquet,
    get_item_tags,
    get_weights,
)

EXPECTED_ITEM_TAGS = {(1, "noir"): 1, (1, "farce"): 1, (2, "farce"): 1, (2, "war film"): 1}
CATALOG_COLUMNS = {
    "id": [1, 2, 3],
    "title": ["A", "1984", None],
    "tags": [["Noir", "Farce"], ["Farce", "War film"], []],
}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("movieId,title,genres\n1,A,Noir|Farce\n2,1984,Farce | War film\n3,,\n", {}),
        ("id,product_name,url,category\n1,A,a,Noir|Farce\n2,1984,b,Farce|War film\n", {}),
        ("1::A::Noir|Farce\n2::1984::Farce|War film\n", {}),
        ('id,name,genre\n1,A,"Noir, Farce"\n2,1984,"Farce,War film,"\n', {"tag_separator": ","}),
        (pd.DataFrame(CATALOG_COLUMNS).to_csv(index=False), {}),
        (pl.DataFrame(CATALOG_COLUMNS).write_ndjson(), {}),
        (pl.DataFrame(CATALOG_COLUMNS).write_json(), {}),
        ("id,title,tags\n1,A,<Noir><Farce>\n2,1984,<Farce><War film>\n3,,\\N\n", {}),
        (
            'id,title,tags\n1,A,"[Noir,\n Farce]"\n2,1984,"[Farce, War film]"\n',
            {"tag_separator": ","},
        ),
        ('item,title,tags\n1,A,[\'Noir\' \'Farce\']\n2,1984,"{Farce,""War film""}"\n', {}),
    ],
)
def test_catalog_gives_tags_and_names(read_contents, text, options):
    data = read_contents(item_tags=text, **options)
    assert (get_item_tags(data), data.item_names) == (EXPECTED_ITEM_TAGS, {1: "A", 2: "1984"})


def test_list_cells_give_one_row_per_element(read_contents):
    arrays = pd.DataFrame(CATALOG_COLUMNS).assign(
        tags=[np.array(tags, object) for tags in CATALOG_COLUMNS["tags"]]
    )
    frames = CATALOG_COLUMNS, pd.DataFrame(CATALOG_COLUMNS), arrays, pl.DataFrame(CATALOG_COLUMNS)
    file_data = read_contents(".parquet", item_tags=encode_parquet(pl.DataFrame(CATALOG_COLUMNS)))
    for data in (file_data, *(Dataset(item_tags=frame) for frame in frames)):
        assert (get_item_tags(data), data.item_names) == (EXPECTED_ITEM_TAGS, {1: "A", 2: "1984"})
        assert data.item_ids.tolist() == [1, 2, 3]
    for frame_class in (dict, pd.DataFrame, pl.DataFrame):
        posts = {"user": [1, 2, 3], "item": [7] * 3, "tag": [[5, 6], None, []], "time": [1, 2, 3]}
        data = Dataset(tags=frame_class(posts))
        assert (decode_rows(data)[1], data.n_pairs) == ([(1, 7, 5), (1, 7, 6)], 3)
        baskets = {"user": [1, 2], "items": [[7, 8], []], "quantity": [[2, 3], []]}
        assert get_weights(Dataset(interactions=frame_class(baskets))) == {(1, 7): 2, (1, 8): 3}
    assert Dataset(item_tags=pl.LazyFrame(CATALOG_COLUMNS)).item_names == {1: "A", 2: "1984"}


@pytest.mark.slow
@given(st.lists(st.sets(st.sampled_from("abcde"), max_size=3), min_size=1, max_size=8).filter(any))
def test_tag_list_formats_are_equivalent(lists):
    expected = {(item, tag): 1 for item, tags in enumerate(lists) for tag in tags}
    for cells in (
        lists,
        ["|".join(tags) for tags in lists],
        [json.dumps(list(tags)) for tags in lists],
    ):
        assert get_item_tags(Dataset(item_tags=(range(len(lists)), cells))) == expected


def test_comma_lists_require_separator_and_free_text_is_not_split(read_contents):
    text = 'item,genre\n1,"Noir, Farce"\n2,"Farce, Epic"\n'
    with pytest.raises(InputError, match="tag_separator=','"):
        read_contents(item_tags=text)
    assert len(read_contents(item_tags=text, tag_separator="").tags) == 2
    free_text_tags = ["good, not great", "a|b", *"cdefgh"]
    assert Dataset(tags=(range(8), range(8), free_text_tags)).n_taggings == 8
    assert Dataset(tags=([1, 2], [7, 7], ["a|b", "b|c"])).n_taggings == 4
    with pytest.raises(InputError, match="holds records"):
        Dataset(item_tags=([1], ['[{"id": 28, "name": "Action"}]']))


def test_r_vectors_are_tag_lists():
    data = Dataset(item_tags=([1, 2, 3], ['c("a", "b, c")', "d, e", "character(0)"]))
    assert sorted(data.tag_ids) == ["a", "b, c", "d, e"]


@pytest.mark.parametrize("convert", [dict, pd.DataFrame])
def test_list_cells_may_start_after_sample(convert):
    data = Dataset(item_tags=convert({"item": range(151), "tags": [None] * 150 + [["a", "b"]]}))
    assert data.tag_ids.tolist() == ["a", "b"]


def test_item_name_keys_have_type_of_item_ids(read_contents):
    data = read_contents(interactions="user,item\n1,tt9\n1,7\n", item_tags="item,title\n7,Up\n")
    assert (data.item_names, len(data.tags)) == ({"7": "Up"}, 0)


def test_recbole_catalog_gives_tags_and_names(read_contents):
    data = read_contents(
        item_tags="item_id:token\tmovie_title:token_seq\tclass:token_seq\n1\tToy Story\tA B\n"
    )
    assert ([*get_item_tags(data)], data.item_names) == ([(1, "a"), (1, "b")], {1: "Toy Story"})


def test_tag_weights_are_found_by_name(read_contents):
    genome = read_contents(item_tags="movieId,tagId,relevance\n1,1,0.9\n1,2,0.1\n2,1,0.2\n2,2,0\n")
    assert get_item_tags(genome) == {(1, 1): 0.9, (1, 2): 0.1, (2, 1): 0.2}
    posts = read_contents(tags="user,item,tag,count\n1,7,a,900\n1,7,b,1\n2,7,a,2\n")
    assert get_item_tags(posts) == {(7, "a"): 902, (7, "b"): 1}
    assert posts.user_tag_counts.toarray().tolist() == [[900, 1], [2, 0]]
    in_stock = read_contents(item_tags="sku,title,category,count,weight\n1,Pan,kitchen,0,2.5\n")
    assert get_item_tags(in_stock) == {(1, "kitchen"): 1}


def test_tag_relevance_determines_item_similarity():
    item, tag = np.divmod(np.arange(24), 4)
    relevance = np.where(item % 2 == tag % 2, 0.95, 0.02)
    frame = {"item": item, "tag": tag, "relevance": relevance}
    model = fastcf.Popular().fit(Dataset(interactions=(range(6), range(6)), item_tags=frame))
    assert sorted(model.similar_items(0, n=2).item) == [2, 4]


def test_parquet_range_index_gives_item_ids(read_contents):
    index = pd.RangeIndex(5, 9, 2, name="movie_id")
    frame = pd.DataFrame({"title": ["Heat", "Up"], "genres": ["a|b", "b"]}, index=index)
    assert read_contents(".parquet", item_tags=frame.to_parquet()).item_names == {
        5: "Heat",
        7: "Up",
    }
