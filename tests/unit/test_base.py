"""The checks of arguments, warnings, threads and the boundary with C, at their limits."""

import threading
import warnings
from math import inf, nextafter

import numpy as np
import pytest
from joblib import cpu_count, parallel_config
from scipy.special import ndtri
from threadpoolctl import threadpool_info, threadpool_limits

from pyfast._base import blas, checks, findings, native, rng, workers
from pyfast._base.reference import documented
from pyfast._base.stored import narrowed
from pyfast._base.text import some_of
from pyfast._base.workers import Workers
from support.outcomes import refusal


def test_flags_and_numbers_of_the_wrong_type():
    assert [checks.flag("a", value) for value in (0, 1, np.True_)] == [False, True, True]
    for value in 2, 1.0:
        assert "must be True or False" in refusal(checks.flag, "a", value)
    for value in True, 1.0:
        assert "must be a whole number" in refusal(checks.whole, "a", value, 0)
    for value in True, "1":
        assert "must be a number" in refusal(checks.real, "a", value, 0)


def test_whole_numbers_at_their_ends():
    assert [checks.whole("a", value, 2, 4) for value in (2, 4)] == [2, 4]
    assert refusal(checks.whole, "a", 5, 2, 4) == "a must be from 2 to 4; got 5"
    assert refusal(checks.whole, "a", 1, 2) == "a must be at least 2; got 1"
    assert checks.seed(2**64 - 1) == 2**64 - 1
    assert "random_state must be from 0 to" in refusal(checks.seed, 2**64)


def test_a_vector_may_be_one_column_and_must_be_finite():
    assert checks.vector("a", [[1], [2]]).tolist() == [1, 2]
    for shape in (2, 2), (1, 2), (2, 1, 1):
        assert "one-dimensional" in refusal(checks.vector, "a", np.ones(shape))
    assert refusal(checks.vector, "a", [1, inf]) == "a contains infinity, first at position 1"


@pytest.mark.parametrize(("limit", "outward"), [(1e100, inf), (1e-100, 0)])
def test_the_largest_target(limit, outward):
    assert not refusal(checks.targets, [0, -limit])
    assert "rescale y" in refusal(checks.targets, [0, -nextafter(limit, outward)])


def test_one_bad_weight_is_enough():
    assert checks.weights([0, 1e30], 2).tolist() == [0, 1e30]
    for bad in -1e-9, nextafter(1e30, inf):
        assert "must not be negative or above" in refusal(checks.weights, [1, bad], 2)


def test_levels_at_their_ends():
    for end, beyond in (0, -0.1), (1, 1.1):
        assert checks.levels("a", [0.5, end]).tolist() == [0.5, end]
        assert refusal(checks.levels, "a", [0.5, beyond]) == f"a must lie from 0 to 1; got {beyond}"
        assert refusal(checks.levels, "a", [0.5, end], criterion=True).endswith(f"between 0 and 1; got {end}.0")
    assert not refusal(checks.levels, "a", np.full(checks.MAX_LEVELS, 0.5))
    assert "flat list" in refusal(checks.levels, "a", np.full(checks.MAX_LEVELS + 1, 0.5))


def test_bounds():
    assert [checks.bounds(pair) for pair in ((None, 2), (1, None), (1, 2))] == [(-inf, 2), (1, inf), (1, 2)]
    assert "low < high" in refusal(checks.bounds, (1, 1))
    assert not refusal(checks.within_bounds, np.array([1, 2]), (1, 2))
    for y in [0, 2], [1, 3]:
        assert "outside y_bounds" in refusal(checks.within_bounds, np.array(y), (1, 2))


@pytest.mark.parametrize(("count", "last"), [(8, "note 7"), (9, "And 1 more like these.")])
def test_one_warning_has_eight_notes_and_points_at_the_caller(count, last):
    inside = {"__name__": "pyfast.inside", "note": findings.note}
    exec("def call(count):\n for k in range(count): note(str(k), f'note {k}')", inside)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        findings.warns_once(inside["call"])(count)
    [warning] = caught
    assert str(warning.message).splitlines()[-1] == last
    assert warning.filename == __file__


def test_a_pointer_needs_the_exact_type_and_layout():
    unaligned = np.zeros(17, np.uint8)[1:].view(np.float64)
    for array in np.zeros(2, np.float32), np.zeros(4)[::2], unaligned:
        assert "expected a contiguous, aligned array" in refusal(native.pointer, array)


def test_a_host_has_the_lanes_that_were_asked_for():
    for lanes in 1, 3:
        with native.host(workers.new_flag(), lanes) as host:
            assert host.lanes == lanes
            assert (host.run == native.ffi.NULL) == (lanes == 1)


def test_a_docstring_gets_its_parameters_in_the_order_of_the_signature():
    @documented
    class Thing:
        """A thing."""

        def fit(self, y, own, unknown):
            """Fit.

            Parameters
            ----------
            own
                Its own."""

        def _private(self, y):
            """Untouched."""

    assert Thing.fit.__doc__ == "Fit.\n\nParameters\n----------\ny\n    One outcome for each row.\nown\n    Its own."
    assert (Thing.__doc__, Thing._private.__doc__) == ("A thing.", "Untouched.")


def test_normal_draws_come_from_the_middles_of_cells():
    words = [rng.word(rng.word(5, 3), index) for index in range(50)]
    expected = ndtri([((word >> 12) + 0.5) / 2**52 for word in words])
    assert rng.normals(5, np.array([3]), 50)[0].tolist() == expected.tolist()


def test_short_forms():
    assert [narrowed(np.array(values, int)).dtype for values in ([], [1, 255], [1, 256])] == ["u1", "u1", "u2"]
    assert [some_of([1, 2], most) for most in (1, 2)] == ["1, and 1 more", "1, 2"]


def test_the_number_of_threads():
    cores = cpu_count()
    asked = None, 1, 3, 256, 257, -1, -2, -256
    assert [Workers(count).threads for count in asked] == [1, 1, 3, 256, 256, cores, max(1, cores - 1), 1]
    with parallel_config("threading", n_jobs=3):
        assert Workers().threads == 3


@pytest.mark.parametrize(
    ("threads", "n_items", "options", "is_on_caller"),
    [(1, 2, {"brief": True}, True), (2, 1, {"brief": True}, True), (2, 2, {"brief": True}, False), (1, 1, {}, False)],
)
def test_only_brief_work_for_one_thread_runs_on_the_caller(threads, n_items, options, is_on_caller):
    with Workers(threads) as own:
        mapped = own.map(lambda _: threading.get_ident(), range(n_items), **options)
        spread = own.distribute(lambda *_: threading.get_ident(), None, range(n_items), int, **options)
        assert {thread == threading.get_ident() for thread in (*mapped, *spread)} == {is_on_caller}


def test_leaving_cancels_the_running_task_and_drops_the_queued_ones():
    started = []

    def task(item):
        started.append(item)
        while not own.cancel[0]:
            threading.Event().wait(0.001)
        threading.Event().wait(0.05)

    with Workers(1) as own:
        _results = own.map(task, range(5))
    assert started in ([], [0])


def test_progress_is_silent_unless_asked_for(capsys):
    for own, shown in (Workers(), False), (Workers(verbose=True), True):
        with own:
            own.stage("Counting", 5, "step")
            own.advance()
        assert ("1/5" in capsys.readouterr().err) == shown
    assert not workers._is_dask_task()


def test_overlapping_fits_share_one_limit_on_blas():
    def threads():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        for _ in range(2):
            with blas.one_blas_thread():
                with blas.one_blas_thread():
                    assert threads() == {1}
                assert threads() == {1}
            assert threads() == {2}
