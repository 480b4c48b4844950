"""What a signal handler raises stops the run, and reaches the user as itself."""

import functools
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import numpy as np
import psutil
import pytest
from support import design_data, simulate

import pystanslab as psl
from pystanslab.runtime.progress import working

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no timer signal")
ERRORS = [TimeoutError, RuntimeError, ValueError]
PATIENCE = 5  # seconds; each run here would take far longer


@contextmanager
def stopped_by(kind, after):
    """The block must end with the very exception that the handler raised, and soon."""
    error = kind("time is up")

    def handler(number, frame):
        raise error

    before = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, after)
    start = time.monotonic()
    try:
        with pytest.raises(kind) as caught:
            yield
        assert caught.value is error
        assert time.monotonic() - start < after + PATIENCE
        assert signal.getsignal(signal.SIGALRM) is handler
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def repeat(call):
    end = time.monotonic() + 2 * PATIENCE
    while time.monotonic() < end:
        call()


@functools.cache
def counts():
    model = psl.Model("y ~ x + (1 | g)", simulate(1, "poisson", groups=40), family="poisson")
    model.sample(seed=1)  # an import that is cut short would harm other tests
    model.test_zero(seed=1)
    return model


CALLS = {
    "fit": lambda model: model.fit(),
    "sample": lambda model: model.sample(seed=1),
    "test_zero": lambda model: model.test_zero(seed=1, cores=1),
    "test_zero on threads": lambda model: model.test_zero(seed=1, cores=2),
    "indicator": lambda model: model.test_zero(seed=1, method="indicator", cores=1),
    "zero_tests": lambda model: psl.zero_tests([model] * 5000, cores=1),
    "calibrate": lambda model: model.calibrate(5000, seed=1),
}


@pytest.mark.parametrize("kind", ERRORS)
@pytest.mark.parametrize("name", CALLS)
def test_each_call_stops(name, kind):
    model = counts()
    for after in (0.03, 0.07, 0.12):
        with stopped_by(kind, after):
            repeat(lambda: CALLS[name](model))


@pytest.mark.parametrize("kind", ERRORS)
def test_it_is_not_taken_for_a_fault_in_the_formula(kind):
    data = simulate(1, groups=2000)
    psl.Model("y ~ x", data)
    with stopped_by(kind, 0.3):
        psl.Model("y ~ I(np.convolve(np.tile(x, 9), np.tile(x, 9)).mean() * x)", data)


def test_tasks_on_an_executor_stop():
    model = counts()
    with stopped_by(RuntimeError, 0.2), ThreadPoolExecutor(2) as pool:
        psl.zero_tests([model] * 5000, executor=pool)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("cores", [1, 2])
def test_the_embedded_sampler_stops_in_mid_run(cores):
    model = psl.Model("y ~ x + (1 | i)", design_data(1, "binomial", rows=2000), family="binomial")
    with stopped_by(TimeoutError, 1.5):
        model.test_zero(seed=1, sampler="nuts", draws=200_000, max_draws=200_000, cores=cores)


def test_an_exception_that_a_library_drops_still_stops_the_run():
    def careless(progress):
        with suppress(Exception):
            time.sleep(0.01)
        progress.tick()

    with stopped_by(ValueError, 0.05), working(False) as progress:
        repeat(lambda: careless(progress))


def test_a_handler_that_raises_nothing_changes_nothing():
    model, calls = counts(), []
    expected = model.test_zero(seed=1, sampler="nuts", cores=1).summary()
    before = signal.signal(signal.SIGALRM, lambda *_: calls.append(1))
    signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
    try:
        found = model.test_zero(seed=1, sampler="nuts", cores=1).summary()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert calls
    np.testing.assert_array_equal(found, expected)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ERRORS)
@pytest.mark.parametrize("stage", ["compile", "optimise", "sample", "sample on threads"])
def test_cmdstan_stops_and_leaves_no_process(stage, kind, tmp_path, monkeypatch):
    """Its stand-in never ends, either in the compile or in the program that it builds."""
    endless = tmp_path / "endless"
    endless.write_text('#!/bin/sh\n[ "$1" = info ] || sleep 60\n')
    stanc = tmp_path / "bin" / "stanc"
    stanc.parent.mkdir()
    stanc.write_text("#!/bin/sh\necho '{}'\n")
    for script in (endless, stanc):
        script.chmod(0o700)
    (tmp_path / "makefile").write_text("CMDSTAN_VERSION := 2.37.0\n")
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    monkeypatch.setenv("PYSTANSLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("MAKE", str(endless))

    def build(source, **options):
        source.write_text(endless.read_text())
        source.chmod(0o700)
        return source

    if stage != "compile":
        monkeypatch.setattr("cmdstanpy.compile_stan_file", build)
    model, others = counts(), set(psutil.Process().children(recursive=True))
    call = functools.partial(model.test_zero, cores=2 if "threads" in stage else 1)
    with stopped_by(kind, 0.6):
        (call if "sample" in stage else model.fit)(engine="cmdstan")
    time.sleep(0.2)
    left = set(psutil.Process().children(recursive=True)) - others
    assert [each for each in left if each.status() != psutil.STATUS_ZOMBIE] == []
