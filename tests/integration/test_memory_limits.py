"""An operation that would exceed the process's memory limit raises before it allocates."""

import sys
from types import SimpleNamespace

import proclimits
import psutil
import pytest

from fastcf import InputError
from fastcf.utils.limits import check_memory
from tests.helpers.processes import run_script

requires_rlimit = pytest.mark.skipif(sys.platform != "linux", reason="uses RLIMIT_AS")

DIAGONAL_DATA = "fastcf.Dataset((ids, ids, ids % 5))"


def run_with_memory_limit(data_expression, operation_expression, available_gib):
    """Evaluate the expressions in a subprocess, and return the printed result or InputError."""
    return run_script(f"""
import resource, numpy, psutil, fastcf
ids = numpy.arange(10**6)
data = {data_expression}
limit = psutil.Process().memory_info().vms + int({available_gib} * 2**30)
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
try:
    print({operation_expression})
except fastcf.InputError as error:
    print(error)
""")


@pytest.mark.slow
@requires_rlimit
@pytest.mark.parametrize(
    ("data", "operation", "available_gib"),
    [
        (DIAGONAL_DATA, "fastcf.TagRec(512).fit(data)", 2),
        (DIAGONAL_DATA, "fastcf.TagEASE(exact_items=10**6).fit(data)", 2),
        (DIAGONAL_DATA, "fastcf.CFUI(workset_factor=999).fit(data)", 2),
        (DIAGONAL_DATA, "fastcf.Popular().fit(data).recommend(n=10**5)", 2),
        (DIAGONAL_DATA, "fastcf.Popular().fit(data).similar_items(n=30_000)", 1),
        ("fastcf.Dataset((ids, ids % 99, ids % 5))", "fastcf.BayesianTagRec().fit(data)", 0.6),
        ("fastcf.synthetic(5000, 3000)", "fastcf.TagEASE().fit(data)", 0.2),
    ],
)
def test_operation_above_limit_raises_with_required_size(data, operation, available_gib):
    assert " GiB of memory, but " in run_with_memory_limit(data, operation, available_gib)


@pytest.mark.slow
@requires_rlimit
def test_blockwise_tag_ease_fits_within_limit():
    pairs = "tuple(numpy.random.default_rng(0).integers(13_000, size=(2, 10**5)))"
    output = run_with_memory_limit(
        f"fastcf.Dataset(interactions={pairs})", "fastcf.TagEASE(10, 0, 0, 0, 0).fit(data)", 1.5
    )
    assert "TagEASE(" in output


def test_check_memory_respects_cgroup_limit(monkeypatch):
    limit = psutil.Process().memory_info().rss + 2**27
    monkeypatch.setattr(proclimits, "get_memory_budget", lambda: SimpleNamespace(limit=limit))
    check_memory(2**26 + 1, "the operation", "reduce its size")
    with pytest.raises(InputError, match=r"needs 0.25 GiB of memory, but 0.1\d GiB"):
        check_memory(2**28, "the operation", "reduce its size")
