"""Threads, progress bars, Ctrl-C, running out of memory, and Dask."""

import operator
import os
import re
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest

import pyfast
from pyfast import AutoForestRegressor, DistributionTreeRegressor
from pyfast._base.cached import cached_property
from pyfast._forecasts.forecast import in_steps
from support.data import ESTIMATORS, forest, numbers

X, y = numbers(600)


@pytest.mark.parametrize("name", ["forest", "auto"])
def test_no_result_depends_on_threads_or_batches(name):
    Z = numbers(3000, seed=1)[0]
    alone, shared = (ESTIMATORS[name]().set_params(n_jobs=count).fit(X, y) for count in (1, -1))
    for method in "predict", "predict_interval":
        batches = np.concatenate([getattr(alone, method)(batch) for batch in np.split(Z, [1, 200, 1700])])
        assert np.array_equal(getattr(shared.set_params(n_jobs=3), method)(Z), batches)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_one_model_predicts_from_several_threads(name):
    model = ESTIMATORS[name]().fit(X, y)
    levels = [0.5, 0.6, 0.7, 0.8] * 4
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda level: model.predict_interval(X, level), levels))
    assert np.array_equal(found, [model.predict_interval(X, level) for level in levels])


@pytest.mark.parametrize("make", [DistributionTreeRegressor, forest, AutoForestRegressor])
def test_progress_is_shown_only_when_asked_for_and_only_for_long_predictions(make, capsys):
    make().fit(X[:50], y[:50])
    assert capsys.readouterr().err == ""
    model = make(verbose=True).fit(X[:50], y[:50])
    assert "Growing" in capsys.readouterr().err
    model.predict(X)
    assert capsys.readouterr().err == ""
    model.predict_interval(np.zeros((10_000, 3)))
    assert "10000/10000" in capsys.readouterr().err


def in_new_process(script):
    start = """
        import numpy as np, pyfast
        X = np.random.default_rng(0).random((1_000_000, 3))
        y = X.sum(axis=1)
        model = pyfast.DistributionTreeRegressor("pinball", min_samples_leaf=10).fit(X[:100], y[:100])
        before = model.predict(X[:100])
    """
    end = "assert np.array_equal(model.predict(X[:100]), before)"
    code = "\n".join(map(textwrap.dedent, (start, script, end)))
    return subprocess.check_output([sys.executable, "-c", code], text=True, timeout=120)


@pytest.mark.slow
def test_ctrl_c_stops_one_tree_that_would_take_many_minutes():
    script = """
        import signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.alarm(2)
        try:
            model.set_params(quantiles=np.arange(1, 200) / 200, min_samples_leaf=1).fit(X, y, 1 + X[:, 0])
        except KeyboardInterrupt:
            print("stopped")
    """
    assert in_new_process(script) == "stopped\n"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs an enforced limit on address space")
def test_running_out_of_memory_in_c_is_a_memory_error():
    script = """
        import psutil, resource
        limit = psutil.Process().memory_info().vms + 600_000_000
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        try:
            model.set_params(quantiles=np.arange(1, 1000) / 1000).fit(X, y)
        except MemoryError as error:
            print(error)
    """
    assert in_new_process(script) == "not enough memory for tree growth\n"


@pytest.mark.slow
def test_dask_grows_the_same_forest_even_if_a_worker_dies():
    import psutil
    from distributed import Client, LocalCluster, SchedulerPlugin

    class Watcher(SchedulerPlugin):
        """Counts the tables and trees that reach workers, and kills a worker after the tenth tree."""

        def __init__(self, victim):
            self.victim, self.trees, self.tables = victim, [], set()

        def transition(self, key, start, finish, *args, worker=None, **kwargs):
            if finish == "memory" and "run_remotely" in str(key):
                self.trees.append(worker)
                if len(self.trees) == 10:
                    self.tables = {name: len(task.who_has) for name, task in tasks.items() if name.startswith("Job")}
                    self.victim.kill()

    A, a = numbers(20_000)
    options = {"host": "127.0.0.1", "n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(**options, silence_logs=50) as cluster, Client(cluster) as client:
        tasks, watcher = cluster.scheduler.tasks, Watcher(psutil.Process(cluster.workers[0].pid))
        cluster.scheduler.add_plugin(watcher)
        with joblib.parallel_config(backend="dask"):
            remote = forest(n_estimators=40).fit(A, a)
            client.wait_for_workers(2)
            blend = ESTIMATORS["auto"]().fit(X[:60], y[:60])
    assert list(watcher.tables.values()) == [2], "one copy of the table on each worker"
    assert len(set(watcher.trees[:10])) == 2
    assert not watcher.victim.is_running()
    assert np.array_equal(remote.predict_interval(X), forest(n_estimators=40).fit(A, a).predict_interval(X))
    assert np.array_equal(blend.predict(X), ESTIMATORS["auto"]().fit(X[:60], y[:60]).predict(X))


@pytest.mark.parametrize(
    ("n", "shape", "expected"), [(9000, (), [8192, 808]), (5, (2**10, 2**10), [2, 2, 1]), (2, (2**22,), [1, 1])]
)
def test_a_forecast_is_computed_a_bounded_part_at_a_time(n, shape, expected):
    sizes = []
    in_steps(n, lambda rows: sizes.append(rows.stop - rows.start) or 0, *shape)
    assert sizes == expected


OVERLAPPING_LIMITS = """
from concurrent.futures import ThreadPoolExecutor
import threadpoolctl
from pyfast._base.blas import one_blas_thread

def threads():
    return sorted({each["num_threads"] for each in threadpoolctl.threadpool_info() if each["user_api"] == "blas"})

with ThreadPoolExecutor(1) as a, ThreadPoolExecutor(1) as b:
    for starts, ends in (a, b), (b, a):
        first, second = one_blas_thread(), one_blas_thread()
        starts.submit(first.__enter__).result()
        ends.submit(second.__enter__).result()
        starts.submit(first.__exit__, None, None, None).result()
        print(threads())
        ends.submit(second.__exit__, None, None, None).result()
        print(threads())
    with threadpoolctl.threadpool_limits(1):
        print(threads())
"""


@pytest.mark.slow
@pytest.mark.floors
@pytest.mark.skipif(joblib.cpu_count() < 2, reason="BLAS takes no more threads than there are cores")
def test_the_last_of_overlapping_fits_gives_blas_its_threads_back():
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    found = subprocess.check_output([sys.executable, "-c", OVERLAPPING_LIMITS], env=environment, text=True)
    assert found.split() == ["[1]", "[2]", "[1]", "[2]", "[1]"]


def test_two_threads_that_both_compute_a_cached_value_get_the_same_one():
    both = threading.Barrier(2)

    class Owner:
        @cached_property
        def memory(self):
            both.wait(10)
            return object()

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(operator.attrgetter("memory"), [Owner()] * 2)
    assert first is second
    sources = (path for path in Path(pyfast.__file__).parent.rglob("*.py") if path.name != "cached.py")
    assert not [path for path in sources if re.search("functools.*cached_property", path.read_text(encoding="utf-8"))]
