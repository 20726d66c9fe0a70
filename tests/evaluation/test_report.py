from fastcf.evaluation.report import HtmlReport


def test_html_report_escapes_text(tmp_path):
    report = HtmlReport(tmp_path, "<b>", has_charts=False)
    report.add_table([{"<b>": "<b>"}])
    page = report.write_page().read_text()
    assert "<b>" not in page
    assert "<td>&lt;b&gt;</td>" in page
