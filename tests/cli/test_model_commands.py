"""The commands that write a model file, and those that serve from one."""

import json
from pathlib import Path

import polars as pl
import pytest

import fastcf
from tests.helpers import samples

pytestmark = pytest.mark.usefixtures("data_directory")


@pytest.mark.slow
@pytest.mark.parametrize("model_name", samples.MODELS)
def test_fit_and_recommend_match_the_python_api(run_command_line, model_name):
    run_command_line(f"fit --ratings ratings.csv --tags tags.csv --model {model_name} --seed 3")
    model = samples.MODELS[model_name](seed=3).fit(samples.generate_dataset())
    expected = model.recommend([4, 999], n=3)
    rows = json.loads(run_command_line("recommend model.npz --user 4 --user 999 -n 3 --json"))
    assert rows
    assert [row["user"] for row in rows] == expected.user.tolist()
    assert [row["item"] for row in rows] == expected.item.tolist()


def test_predict_preserves_the_input_rows(run_command_line):
    run_command_line("fit . --model tagrec --rank 3 --set epochs=5")
    Path("pairs.csv").write_text("item,user\n5,2\nnew,2\n5,2\n")
    run_command_line("predict model.npz pairs.csv --out out.parquet")
    predictions = pl.read_parquet("out.parquet")
    expected = fastcf.load("model.npz").predict(2, [5, 999, 5])
    assert predictions["item"].to_list() == ["5", "new", "5"]
    assert predictions["prediction"].to_list() == expected.tolist()


@pytest.mark.parametrize("text", ["user\n4\n2\n", "4\n\n2\n", "age,User ID\n30,4\n31,2\n"])
def test_recommend_reads_users_from_a_file(run_command_line, text):
    run_command_line("fit . --model biases")
    Path("users.csv").write_text(text)
    output = run_command_line("recommend model.npz --users users.csv -n 1")
    assert pl.read_csv(output.encode())["user"].to_list() == [4, 2]


@pytest.mark.slow
def test_serving_commands_match_the_python_api_after_fold_in(run_command_line):
    def get_column(name, command_line):
        values = [row[name] for row in json.loads(run_command_line(f"{command_line} --json"))]
        assert values
        return values

    run_command_line("fit . --set sweeps=8")
    Path("delta.csv").write_text("user,item,rating\n77,5,5\n77,88,1\n")
    Path("items.csv").write_text("item\n6\n7\n8\nnew\n")
    run_command_line("fold-in model.npz --ratings delta.csv --out new.npz")
    model = fastcf.load("new.npz")

    expected_std = model.predict_std(77, [5, 88])
    assert get_column("std", "predict new.npz delta.csv --std") == pytest.approx(expected_std)
    expected_by_arguments = {
        "--user 77 --tag 2": model.recommend(77, tags=[2]),
        "--user 77 --candidates items.csv": model.recommend(77, candidates=[6, 7, 8]),
        "--user 77 --include-seen --user-candidates delta.csv": model.recommend(
            77, exclude_seen=False, candidates=[5, 88]
        ),
        "--liked-item 4 --liked-tag 2 --exclude items.csv": model.recommend_for(
            [4], [2], exclude=[6, 7, 8]
        ),
    }
    for arguments, expected in expected_by_arguments.items():
        assert get_column("item", f"recommend new.npz {arguments}") == expected.item.tolist()
    assert get_column("item", "similar new.npz --item 5") == model.similar_items(5).item.tolist()
    expected_tags = [tag.id for tag in model.top_tags(item=5)]
    assert get_column("id", "top-tags new.npz --item 5") == expected_tags
    expected_names = model.explain(4, 5).to_dict()["name"]
    assert get_column("name", "explain new.npz --user 4 --item 5") == expected_names
