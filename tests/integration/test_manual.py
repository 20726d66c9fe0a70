"""The examples of the README and the manual run, and print what the pages show."""

import re

import pytest

from tests.helpers.manual import PAGES, run_examples
from tests.helpers.samples import ALL_MODELS

DECIMAL_PATTERN = re.compile(r"[-+]?\d+\.\d*")
EXAMPLE_PAGES = sorted(name for name in PAGES if "```python" in PAGES[name].read_text("utf-8"))


def split_words_and_decimals(text):
    """Decimals differ slightly between CPU types, and column spacing differs with them."""
    words = DECIMAL_PATTERN.sub(" # ", text).split()
    return words, [float(decimal) for decimal in DECIMAL_PATTERN.findall(text)]


@pytest.mark.slow
@pytest.mark.parametrize("page_name", EXAMPLE_PAGES)
def test_examples_print_their_output_blocks(page_name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example_count = 0
    for example, output in run_examples(page_name):
        example_count += 1
        if example["output"] is not None:
            words, decimals = split_words_and_decimals(output)
            expected_words, expected_decimals = split_words_and_decimals(example["output"])
            assert words == expected_words, f"run `python -m tests.helpers.manual`; got:\n{output}"
            assert decimals == pytest.approx(expected_decimals, rel=0.04, abs=0.05)
        elif example["language"] == "python":
            assert not output, f"add an output block after:\n{example['code']}"
    assert example_count


def test_link_targets_exist():
    links = [
        page.parent / target
        for page in PAGES.values()
        for target in re.findall(r"\]\(([^)#]+)", page.read_text("utf-8"))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []


@pytest.mark.parametrize("model_class", ALL_MODELS)
def test_reference_shows_model_defaults(model_class):
    assert f"`{model_class()!r}`" in PAGES["models.md"].read_text("utf-8")
