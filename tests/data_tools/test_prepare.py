import bz2

from click.testing import CliRunner

import fastcf
from data_tools import prepare
from tests.helpers.samples import decode_rows


def run_prepare(*arguments, expected_status=0):
    result = CliRunner().invoke(prepare.main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == expected_status, result.output
    return result.stderr


def test_bibsonomy_joins_bookmarks_on_url_hash(tmp_path):
    (tmp_path / "bookmark").write_text("10\taa\turl\ttwo\\\nlines\t\t2009\n11\taa\turl\tx\\\\\n")
    (tmp_path / "tas").write_text(
        "1\tWeb\t10\t1\t2009-01-02\n2\ta\\\tb\t11\t1\t2009-01-03\n2\tpaper\t12\t2\t2009-01-04\n"
    )
    run_prepare("bibsonomy", tmp_path, tmp_path / "output/tags.csv")
    _, taggings = decode_rows(fastcf.read(tmp_path / "output"))
    assert taggings == [(1, "aa", "web"), (2, "aa", "a b")]


def test_citeulike_filters_by_year_and_clears_system_tags(tmp_path):
    lines = "4|ab|2008-12-31|old\n4|cd|2009-01-01 02:25|a|b\n5|cd|2009-02-01 02:00:00+00|no-tag\n"
    (tmp_path / "dump.bz2").write_bytes(bz2.compress(lines.encode()))
    run_prepare("citeulike", tmp_path / "dump.bz2", tmp_path / "tags.csv", "--year", 2009)
    pairs, taggings = decode_rows(fastcf.read(tmp_path))
    assert pairs == [("cd", 4, None), ("cd", 5, None)]
    assert taggings == [("cd", 4, "a|b")]


def test_citeulike_rejects_malformed_line(tmp_path):
    (tmp_path / "dump").write_text("4,ab,tag\n")
    stderr = run_prepare("citeulike", tmp_path / "dump", tmp_path / "tags.csv", expected_status=1)
    assert "line 1: expected article|user|time|tag, got '4,ab,tag'" in stderr
