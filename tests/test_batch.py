"""Many tests at once."""

import functools
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

import pandas as pd
import pytest
from support import design_data, simulate

import pystanslab as psl


def models():
    return {
        "plain": psl.Model("y ~ scale(x) + (1 | g)", simulate(1)),
        "constant": functools.partial(psl.Model, "y ~ x + (1 | g)", simulate(1).assign(y=1.0)),
        "counts": functools.partial(
            psl.Model, "y ~ x + (1 | g)", simulate(2, "poisson"), family="poisson"
        ),
        "untestable": psl.Model("y ~ x", simulate(1)),
        "crossed": psl.Model("y ~ x + (1 | i) + (1 | j)", design_data(1)),
    }


def run(executor):
    with pytest.warns(psl.PystanslabWarning, match="2 of 5 tests failed"):
        return psl.zero_tests(models(), executor=executor, seed=4, target_mcse=0.05)


def processes(workers=2):
    return ProcessPoolExecutor(workers, mp_context=multiprocessing.get_context("spawn"))


@contextmanager
def dask():
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 2}
    with LocalCluster(n_workers=1, **options) as cluster, Client(cluster) as client:
        yield client.get_executor()


def test_one_table_with_each_failure_in_its_row():
    table = run(None).set_index("model")
    assert table.index.tolist() == [
        "plain",
        "constant",
        "counts",
        "untestable",
        "crossed",
        "crossed",
    ]
    assert "is constant" in table.error["constant"]
    assert "nothing to test" in table.error["untestable"]
    assert table.reliable.tolist() == [True, False, True, False, True, True]
    alone = models()["crossed"].test_zero(seed=4, target_mcse=0.05).summary()
    pd.testing.assert_frame_equal(table.loc["crossed"].set_index("component")[alone.columns], alone)


@pytest.mark.parametrize("executor", [processes, dask])
def test_results_do_not_depend_on_the_executor(executor):
    with executor() as pool:
        pd.testing.assert_frame_equal(run(pool), run(None), check_exact=True)


def test_a_worker_that_dies_loses_nothing_finished():
    good = models()["plain"]
    with processes(1) as pool, pytest.warns(psl.PystanslabWarning, match="tests failed"):
        table = psl.zero_tests(iter([good, functools.partial(os._exit, 1), good]), executor=pool)
    assert table.reliable.tolist() == [True, False, False]
    assert "BrokenProcessPool" in table.error[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"sed": 1}, "Did you mean 'seed'"), ({"executor": 2}, "Executor"), ({"chains": 1}, "chains")],
)
def test_bad_options_are_refused_once(options, message, no_stan):
    with pytest.raises(psl.OptionError, match=message):
        psl.zero_tests(models(), **options)


def test_no_models_give_an_empty_table():
    assert psl.zero_tests([]).columns[:2].tolist() == ["model", "component"]
