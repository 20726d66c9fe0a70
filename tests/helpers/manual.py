"""Runs the examples of the README and the manual. A page's Python blocks share one namespace.

An `output` block shows what the block before it prints. `python -m tests.helpers.manual` rewrites
those blocks.
"""

import contextlib
import io
import re
import shlex
import tempfile
from pathlib import Path

from tests.helpers.cli import run_command

ROOT = Path(__file__).resolve().parents[2]
PAGES = {page.name: page for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))}
EXAMPLE_PATTERN = re.compile(
    r"```(?P<language>python|sh)\n(?P<code>.*?)```(?:\n\n```output\n(?P<output>.*?)```)?", re.DOTALL
)


def run_examples(page_name):
    """Yield each example's match and its standard output. They run in the current directory."""
    namespace = {"__name__": "__main__"}
    for example in EXAMPLE_PATTERN.finditer(PAGES[page_name].read_text("utf-8")):
        if example["language"] == "sh":
            yield example, "".join(map(run_shell_line, example["code"].splitlines()))
            continue
        with contextlib.redirect_stdout(io.StringIO()) as output:
            exec(example["code"], namespace)
        yield example, output.getvalue()


def run_shell_line(line):
    """Return the output of a fastcf command. Skip a line that needs a shell or the network."""
    if not line.startswith("fastcf ") or "download" in line or "$" in line:
        return ""
    output = run_command(*shlex.split(line, comments=True)[1:])
    assert output or "--out" in line
    return output


def update_output_blocks(page):
    text = page.read_text("utf-8")
    if "```output" not in text:
        return
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        results = list(run_examples(page.name))
    for example, output in reversed(results):
        if example["output"] is not None:
            text = text[: example.start("output")] + output + text[example.end("output") :]
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    for page in PAGES.values():
        update_output_blocks(page)
