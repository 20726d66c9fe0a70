"""The library in a new process: threading layers, forks, thread limits and unusual installations."""

import os
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

import fastcf
from tests.helpers.processes import SKIP_STATUS, run_script

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="uses fork")]

CONCURRENCY_SCRIPT = f"""
import multiprocessing
from concurrent.futures import ThreadPoolExecutor
import numba
import fastcf
from fastcf.kernels.runtime import launch

launch.MIN_PARALLEL_WORK = 0
try:
    data = fastcf.synthetic(1500, 300, 80_000)
    models = [model.fit(data) for model in (fastcf.TagRec(rank=4), fastcf.CFUI(), fastcf.ItemKNN())]
except ValueError as error:
    if "threading layer" not in str(error):
        raise
    print("this threading layer is not installed")
    raise SystemExit({SKIP_STATUS})

def compute_results(_):
    results = [model.recommend().item.tolist() for model in models]
    results += [model.recommend_for([1, 2]).item.tolist() for model in models]
    results.append(fastcf.TagRec(rank=4, epochs=2).fit(data).predict(1, range(9)).tolist())
    return results

expected = compute_results(0)
assert all(expected)
assert numba.threading_layer() == numba.config.THREADING_LAYER
with ThreadPoolExecutor(8) as executor:
    assert list(executor.map(compute_results, range(16))) == [expected] * 16
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map_async(compute_results, range(4)).get(200) == [expected] * 4
"""


@pytest.mark.parametrize("threading_layer", ["workqueue", "omp", "tbb"])
def test_models_give_equal_results_in_threads_and_forked_workers(threading_layer):
    # pip installs TBB in the environment's lib directory.
    library_path = f"{sysconfig.get_path('data')}/lib:{os.environ.get('LD_LIBRARY_PATH', '')}"
    output = run_script(
        CONCURRENCY_SCRIPT, NUMBA_THREADING_LAYER=threading_layer, LD_LIBRARY_PATH=library_path
    )
    assert "Error" not in output


def test_models_with_one_thread_use_one_core_and_restore_thread_pools():
    script = """
import time
import numba, scipy.linalg, threadpoolctl
import fastcf
from fastcf.models.registry import get_built_in_models

train, test = fastcf.synthetic().split()
initial_pools = threadpoolctl.threadpool_info()
wall_start = time.perf_counter()
cpu_start = time.process_time()
for model_class in get_built_in_models().values():
    model = model_class(threads=1).fit(train)
    model.recommend()
    model.similar_items()
    fastcf.evaluate(model, test)
print((time.process_time() - cpu_start) / (time.perf_counter() - wall_start))
assert threadpoolctl.threadpool_info()[: len(initial_pools)] == initial_pools
"""
    mean_core_count = float(run_script(script).split()[0])
    assert mean_core_count < 1.1


def test_disabled_jit_allows_import_and_raises_in_kernels():
    script = """
import fastcf
try:
    fastcf.synthetic()
except fastcf.InputError as error:
    print(error)
"""
    assert "unset NUMBA_DISABLE_JIT" in run_script(script, NUMBA_DISABLE_JIT="1")


def test_zip_import_compiles_and_caches_kernels(tmp_path):
    package_directory = Path(fastcf.__file__).parent
    archive_path = tmp_path / "app.zip"
    with zipfile.ZipFile(archive_path, "w") as archive:
        for path in package_directory.rglob("*.py"):
            archive.write(path, path.relative_to(package_directory.parent))
    script = f"""
import sys
sys.path.insert(0, {str(archive_path)!r})
import fastcf
print(fastcf.__file__, fastcf.Dataset(([1, 2], [1, 2], [3, 4])))
"""
    environment = {"XDG_CACHE_HOME": str(tmp_path), "NUMBA_CACHE_DIR": ""}
    assert "compiling" in run_script(script, **environment)
    second_output = run_script(script, **environment)
    assert "app.zip" in second_output
    assert "compiling" not in second_output
