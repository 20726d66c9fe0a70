"""The ids of files: their types, their formats and missing ones."""

import decimal
import io
from functools import partial

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import fastcf
from fastcf import Dataset, InputError
from tests.helpers.samples import decode_rows
from tests.helpers.tables import (
    encode_parquet,
    get_weights,
)


@pytest.mark.slow
@pytest.mark.parametrize("padded_id", ["007", "+7", "-07", " 07"])
def test_padded_integer_is_distinct_id(read_in_small_blocks, padded_id):
    for text in (f"7,1,4\n8,1,4\n{padded_id},1,5\n", f"{padded_id},1,5\n7,1,4\n8,1,4\n"):
        assert read_in_small_blocks(ratings=text).user_ids.tolist() == [padded_id.strip(), "7", "8"]
    assert (
        padded_id.strip() in read_in_small_blocks(interactions=f"1,7\n1,8\n1,{padded_id}").item_ids
    )


@pytest.mark.parametrize("last_lines", ["b,y", " b ,y", "user,item\nb,y", ",\nb,y"])
def test_text_ids_ignore_padding_and_non_data_rows(read_in_small_blocks, last_lines):
    data = read_in_small_blocks(interactions=f"user,item\na,x\na,y\n{last_lines}\n")
    assert decode_rows(data)[0] == [("a", "x", None), ("a", "y", None), ("b", "y", None)]


def test_large_integer_id_after_sample_is_exact(read_in_small_blocks):
    data = read_in_small_blocks(ratings="1,1,4\n" * 200 + f"{2**53 + 1},1,5\n")
    assert data.user_ids.tolist() == [1, 2**53 + 1]


def test_integer_ids_join_text_ids_of_another_file(read_in_small_blocks):
    data = read_in_small_blocks(ratings="1,7,4\n2,8,2\n", tags="1,tt01,fun\n1,7,fun\n")
    assert data.item_ids.tolist() == ["7", "8", "tt01"]
    model = fastcf.ItemMean().fit(data)
    assert fastcf.evaluate(model, read_in_small_blocks(ratings="2,7,4\n"))["rmse"] == 0


def test_skip_anonymous_skips_rows_without_user(read_contents):
    text = "InvoiceNo,StockCode,InvoiceDate,CustomerID\n"
    text += "1,A,2020-01-01,7.0\n2,A,2020-01-02,\n3,B,2020-01-03,8.0\n"
    frames = pd.read_csv(io.StringIO(text)), pl.read_csv(text.encode())
    contents = text, text.replace(",\n", ",NULL\n")
    loaders = [partial(Dataset, interactions=frame) for frame in frames]
    loaders += [partial(read_contents, interactions=content) for content in contents]
    for load_data in loaders:
        with pytest.raises(InputError, match="skip_anonymous=True"):
            load_data()
        data = load_data(skip_anonymous=True)
        assert ([*get_weights(data)], data.summary()["skipped_rows"]) == ([(7, "A"), (8, "B")], 1)
        assert data.events.time is not None


def encode_workbook(users):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as workbook:
        sheet = workbook.add_worksheet()
        hidden = workbook.add_worksheet()
        for index, row in enumerate([["user", "item"], *([user, 7] for user in users)]):
            sheet.write_row(index, 0, row)
        hidden.write(0, 0, "notes")
        hidden.hide()
    return content.getvalue()


def test_large_ids_are_exact_or_rejected(read_contents):
    long_ids = [10**17 + 1, 10**17 + 2]
    assert (
        read_contents(".xlsx", interactions=encode_workbook(map(str, long_ids))).user_ids.tolist()
        == long_ids
    )
    with pytest.raises(InputError, match="row 2: the workbook has rounded this user"):
        read_contents(".xlsx", interactions=encode_workbook(long_ids))
    hashes = [5, 2**64 - 1]
    for users, expected in (
        (pl.Series(map(decimal.Decimal, long_ids), dtype=pl.Decimal(38, 0)), long_ids),
        (pl.Series(hashes, dtype=pl.UInt64), sorted(map(str, hashes))),
    ):
        frame = pl.DataFrame({"user": users, "item": [7, 8]})
        file_data = read_contents(".parquet", interactions=encode_parquet(frame))
        for data in (
            file_data,
            Dataset(interactions=frame),
            Dataset(interactions=frame.to_pandas()),
        ):
            assert data.user_ids.tolist() == expected
        assert fastcf.Popular().fit(file_data).recommend(users[:1]).item.tolist() == [8]


def test_skip_anonymous_rejects_merged_user_cells(read_contents):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_column("B1", ["item", 7, 8])
        sheet.write("A1", "user")
        sheet.merge_range("A2:A3", "ann")
    with pytest.raises(InputError, match="merged cells"):
        read_contents(".xlsx", interactions=content.getvalue(), skip_anonymous=True)
