"""The verdicts on the papers' claims, and the published values in the reports."""

import itertools

import pytest

import fastcf
from fastcf.reproduction import cfui_paper, tagrec_paper
from fastcf.reproduction.findings import evaluate_claim
from tests.helpers.evaluation import build_comparison


@pytest.mark.slow
def test_tagrec_report_shows_published_values_only_for_movielens_10m(tmp_path, monkeypatch):
    data = fastcf.synthetic(200, 100, 5000)

    def render_page():
        page_path = tagrec_paper.reproduce_experiments(data, tmp_path, quick=True, tables_only=True)
        return page_path.read_text("utf-8")

    assert "published" not in render_page()
    monkeypatch.setattr(tagrec_paper, "ML_10M_RATING_COUNT", data.n_ratings)
    assert "(published 0.9031)" in render_page()


@pytest.mark.parametrize(
    ("true_count", "verdict"),
    list(enumerate(["did not hold", "mostly did not hold", "held in half", "mostly held", "held"])),
)
def test_evaluate_claim_derives_the_verdict_from_the_count(true_count, verdict):
    row = evaluate_claim("A beats B", [index < true_count for index in range(4)], "cells")
    assert row["Here"] == verdict
    assert row["Evidence"] == f"{true_count} of 4 cells"


def test_cfui_findings_follow_the_significance_tests():
    values_by_model = {
        "CFUI": [0.30, 0.31, 0.32],
        "FUS": [0.20, 0.211, 0.219],
        "TB": [0.40, 0.411, 0.419],
        "TSA": [0.31, 0.28, 0.325],  # a lower mean, but not significantly
    }
    metrics = [
        f"{metric}@{cutoff}"
        for metric, cutoff in itertools.product(cfui_paper.METRICS, cfui_paper.CUTOFFS)
    ]
    results = build_comparison(values_by_model, metrics)
    findings = cfui_paper._evaluate_claims(
        results, results.paired_tests("precision@10"), [{"p": 0.01}]
    )
    expected = ["held", "did not hold", "no clear difference", "did not hold"]
    assert [row["Here"] for row in findings] == expected


def test_tagrec_findings_follow_the_errors():
    rmse_by_model = {"UMEAN": [1, 1], "IMEAN": [0.85, 1]}  # at training fractions of 0.8 and 0.1
    for rank in (10, 20):
        rmse_by_model[f"SVD {rank}"] = [0.8, 0.8]
        rmse_by_model[f"PMF {rank}"] = [0.91, 0.99]
        rmse_by_model[f"PaperTagRec {rank}"] = [0.9, 0.95]
    rows = []
    for model, values in rmse_by_model.items():
        for fraction, value in zip((0.8, 0.1), values, strict=True):
            rows.append(
                {"model": model, "train": fraction, "repeat": 0, "metric": "rmse", "value": value}
            )
    findings = tagrec_paper._evaluate_claims(fastcf.Comparison(rows), None)
    assert [row["Here"] for row in findings] == ["held in half", "did not hold", "held", "held"]
