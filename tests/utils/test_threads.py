"""The thread pool, and the library in a thread that outlives the main thread."""

import threading

import pytest

from fastcf.utils.threads import ThreadPool
from tests.helpers.processes import run_script

AFTER_MAIN_THREAD = """
import threading
import fastcf

def run_job():
    threading.main_thread().join()
    data = fastcf.read(ratings="ratings.csv")
    model = fastcf.TagEASE(10, 0, 0, 0, 0).fit(data)
    model.save("model.npz")
    fastcf.write_table({"item": fastcf.load("model.npz").recommend("ann", 1).item}, "output.csv")
    import scipy.io, scipy.optimize, scipy.special, scipy.stats, fastexcel, charset_normalizer
    print(model.recommend("ann", 1).item.tolist())

threading.Thread(target=run_job).start()
"""


@pytest.mark.slow
def test_read_and_fit_work_after_the_main_thread_has_ended(tmp_path):
    rows = ["user,item,rating", "ann,a,5", "bob,a,5", "bob,b,5", "cy,c,5", "cy,d,1"]
    (tmp_path / "ratings.csv").write_text("\n".join(rows))
    output = run_script(AFTER_MAIN_THREAD, tmp_path)
    assert output.startswith("['b']\n"), output


@pytest.mark.slow
def test_import_and_fit_work_after_the_main_thread_has_ended():
    script = """
import threading

def run_job():
    threading.main_thread().join()
    import fastcf
    data = fastcf.Dataset(interactions=([1, 2, 2], [10, 10, 11]))
    print(fastcf.Popular().fit(data).recommend(1).item.tolist())

threading.Thread(target=run_job).start()
"""
    output = run_script(script)
    assert output.startswith("[11]\n"), output


def test_thread_pool_runs_max_workers_tasks_concurrently_and_preserves_order():
    barrier = threading.Barrier(3, timeout=60)
    threads = set()

    def compute_square(number):
        threads.add(threading.current_thread())
        barrier.wait()
        return number**2

    with ThreadPool(3) as pool:
        assert list(pool.map(compute_square, range(6))) == [0, 1, 4, 9, 16, 25]
    assert len(threads) == 3
    assert not any(thread.is_alive() for thread in threads)


def test_thread_pool_raises_the_error_of_a_task():
    with ThreadPool(2) as pool, pytest.raises(ValueError, match="'x'"):
        list(pool.map(int, ["1", "x", "3"]))


def test_thread_pool_skips_a_cancelled_task():
    released = threading.Event()
    calls = []
    with ThreadPool(1) as pool:
        pool.submit(released.wait, 60)
        assert pool.submit(calls.append, "cancelled").cancel()
        pool.submit(calls.append, "queued")
        released.set()
    assert calls == ["queued"]
