"""Models made side by side are judged as they are alone, and leave the warning filters be."""

import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from support import simulate

import pystanslab as psl
from pystanslab.runtime.threads import WARNING_FILTERS

OMITS_A_LEVEL = "y ~ C(f, levels=c('b', 'a'))"


def test_an_omitted_level_is_refused_whatever_the_filters(monkeypatch):
    monkeypatch.setattr(warnings, "warn", lambda *args, **options: None)
    with pytest.raises(psl.DataError, match="'c' is not among its levels"):
        psl.Model(OMITS_A_LEVEL, simulate(1))


def test_threads_refuse_it_every_time_and_leave_the_filters():
    data, interval = simulate(1), sys.getswitchinterval()
    fit = psl.Model("y ~ f + (1 | g)", data).fit()
    fit.predict(data)

    def work(_):
        psl.Model("y ~ f + factor(x > 0) + (1 | g)", data)
        fit.predict(data)
        with pytest.raises(psl.DataError):
            psl.Model(OMITS_A_LEVEL, data)

    before = list(warnings.filters)
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(60)))
    finally:
        sys.setswitchinterval(interval)
    assert warnings.filters == before


def test_no_library_swaps_the_filters_outside_the_lock(monkeypatch):
    """A race shows only now and then, and this shows its cause every time."""
    data = simulate(1).assign(flag=lambda d: d.y > 0, s=1.0, h=lambda d: d.g.astype(str) + "th")
    labels = sorted(set(data.h))
    cov = {"h": pd.DataFrame(0.2 + np.eye(len(labels)), labels, labels)}
    labelled = data.assign(flag=data.flag.map({True: "yes", False: "no"}))
    gappy = data.assign(x=data.x.mask(data.index == 2))

    def work():
        for model in (
            psl.Model("y ~ f + bs(x, df=4) + offset(o) + (1 + x | g)", gappy, missing="drop"),
            psl.Model("flag ~ x + (1 | g:f)", labelled, family="binomial"),
            psl.Model("y ~ factor(x > 0) + (1 | h)", data, cov=cov, se="s"),
        ):
            model.fit().predict(data)

    work()  # imports
    unlocked, enter = [], warnings.catch_warnings.__enter__

    def noted(self):
        if not WARNING_FILTERS._is_owned():
            unlocked.append(sys._getframe(1).f_code)
        return enter(self)

    with monkeypatch.context() as patch:
        patch.setattr(warnings.catch_warnings, "__enter__", noted)
        work()
    assert unlocked == []
