"""A directory of CSV files and PNG charts, with one self-contained HTML page."""

import base64
import html
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fastcf.io.atomic import open_atomic
from fastcf.io.export import write_table
from fastcf.io.paths import PathLike, resolve_local_path
from fastcf.kernels.runtime.layout import Floats
from fastcf.utils.extras import import_optional
from fastcf.utils.frames import Row, RowTable
from fastcf.utils.terminal import escape_controls

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 78rem; margin: 2rem auto; padding: 0 1rem; }
h2 { margin-top: 2.2rem; } p { max-width: 50rem; } img { max-width: 100%; } div { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: 14px; }
th, td { padding: .25rem .7rem; border-bottom: 1px solid #ddd; text-align: left; }
th { border-bottom: 2px solid #888; }
"""
MARKERS = "osD^v<>pX*"
PANELS_PER_ROW = 2
PAGE_NAME = "report.html"
PAGE_SUFFIXES = (".html", ".htm")


class ChartPanel(NamedTuple):
    """One line chart."""

    title: str
    x_label: str
    y_label: str
    lines: Mapping[str, tuple[Sequence[Any], Sequence[float]]]  # x and y values by line name
    scales: tuple[str, str] = ("linear", "linear")  # Matplotlib's names, for the x and y axes


def render_line_charts(panels: Sequence[ChartPanel]) -> bytes:
    """Return `panels` as one PNG. A line name has the same color and marker in every panel."""
    row_count = math.ceil(len(panels) / PANELS_PER_ROW)
    size_inches = 5.4 * PANELS_PER_ROW, 3.7 * row_count + 0.6
    figure_class = import_optional("matplotlib.figure", "experiments").Figure
    figure = figure_class(size_inches, layout="constrained")
    line_names = list(dict.fromkeys(name for panel in panels for name in panel.lines))
    handles = {}
    for panel_number, panel in enumerate(panels, 1):
        axes = figure.add_subplot(row_count, PANELS_PER_ROW, panel_number)
        for name, (x_values, y_values) in panel.lines.items():
            index = line_names.index(name)
            marker = MARKERS[index % len(MARKERS)]
            [handles[name]] = axes.plot(
                x_values, y_values, color=f"C{index}", marker=marker, markersize=4
            )
        x_scale, y_scale = panel.scales
        axes.set(title=panel.title, xlabel=panel.x_label, ylabel=panel.y_label, yscale=y_scale)
        if x_scale != "linear":  # set_xscale discards the labels of a categorical axis
            axes.set_xscale(x_scale)
        axes.tick_params("x", which="minor", labelbottom=False)
        axes.grid(alpha=0.3)
    figure.legend(
        handles.values(),
        handles,
        loc="outside lower center",
        ncols=min(5, len(line_names)),
        frameon=False,
    )
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=100)
    return image.getvalue()


class HtmlReport:
    """Builds a report. Create it before the experiments, so that a setup error is raised early.

    Args:
        output_path: the output directory or, without charts, an .html file for only the page.
        title: that of the page.
        has_charts: whether `add_figure` will be called, which requires Matplotlib.
    """

    def __init__(self, output_path: PathLike, title: str, has_charts: bool = True) -> None:
        if has_charts:
            import_optional("matplotlib", "experiments")
        path = resolve_local_path(output_path)
        self._is_page_only = path.suffix.lower() in PAGE_SUFFIXES and not has_charts
        self._page_path = path if self._is_page_only else path / PAGE_NAME
        self.output_directory = self._page_path.parent
        self.output_directory.mkdir(parents=True, exist_ok=True)
        self._fragments = [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"{_render_element('title', title)}<style>{STYLE}</style>{_render_element('h1', title)}",
        ]

    def add_section(self, heading: str, text: str = "") -> None:
        self._fragments += [_render_element("h2", heading), _render_element("p", text)]

    def add_table(self, rows: list[Row]) -> None:
        columns = RowTable(rows).to_dict()
        header = _render_table_row("th", columns)
        body = "".join(_render_table_row("td", row) for row in zip(*columns.values(), strict=True))
        self._fragments.append(f"<div><table>{header}{body}</table></div>")

    def add_figure(self, name: str, panels: Sequence[ChartPanel]) -> None:
        """Embed `panels` in the page, and write them to `name`.png."""
        image = render_line_charts(panels)
        _write_file(self.output_directory / f"{name}.png", image)
        alt_text = html.escape("; ".join(panel.title for panel in panels))
        source = f"data:image/png;base64,{base64.b64encode(image).decode()}"
        self._fragments.append(f'<img alt="{alt_text}" src="{source}">')

    def write_csv(self, name: str, rows: list[Row]) -> None:
        """Write `rows` to `name`.csv, unless the output is only the page."""
        if not self._is_page_only:
            write_table(RowTable(rows), self.output_directory / f"{name}.csv")

    def write_page(self) -> Path:
        """Write the HTML page, and return its path."""
        _write_file(self._page_path, "\n".join([*self._fragments, "</html>"]).encode())
        return self._page_path


def format_mean_std(values: Floats) -> str:
    """Format `values`, of shape (repeats,), as "mean ± std", or as the value if there is one."""
    if len(values) == 1:
        return f"{values[0]:.4f}"
    return f"{values.mean():.4f} ± {values.std(ddof=1):.4f}"


def _write_file(path: Path, content: bytes) -> None:
    with open_atomic(path) as file:
        file.write(content)


def _render_table_row(cell_tag: str, values: Iterable[object]) -> str:
    return f"<tr>{''.join(_render_element(cell_tag, value) for value in values)}</tr>"


def _render_element(tag: str, value: object) -> str:
    """Return an HTML element whose content is `value`, formatted and escaped."""
    if value is None:
        text = ""
    elif isinstance(value, float):
        text = f"{value:.4g}"
    elif type(value) is int:
        text = f"{value:,}"
    else:
        text = str(value)
    return f"<{tag}>{html.escape(escape_controls(text))}</{tag}>"
