from click.testing import CliRunner

import fastcf
from data_tools import generate
from tests.helpers.samples import decode_rows


def test_generate_writes_the_synthetic_dataset(tmp_path):
    arguments = [str(tmp_path), "--ratings", "3000", "--users", "100", "--taggings", "500"]
    result = CliRunner().invoke(generate.main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    expected = fastcf.synthetic(users=100, ratings=3000, taggings=500)
    assert decode_rows(fastcf.read(tmp_path)) == decode_rows(expected)
