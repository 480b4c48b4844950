"""Saved results open whole, and bad files and paths get clear errors."""

import errno
import os
import subprocess
import sys

import h5netcdf
import numpy as np
import pandas as pd
import pytest
import xarray
from models import elaborate
from support import SAVED, design_data, simulate

import pystanslab as psl
from pystanslab.draws import store as draws


def known_errors():
    prior = psl.sd_prior(psl.Discrete([0.5, 1], [0.5, 0.5]), "g")
    return psl.Model("y ~ 0 + (1 | g)", simulate(1).assign(se=0.8), se="se", priors=[prior])


def counts():
    data = design_data(1, "poisson")
    return psl.Model("cbind(y, 3 + 0 * y) ~ x + (1 | a/b)", data, family="binomial", link="probit")


@pytest.fixture(scope="module")
def result():
    return psl.Model("y ~ x + (1 | g)", simulate(1)).test_zero(seed=1)


def assert_same(loaded, result):
    assert repr(loaded) == repr(result)
    for table in (
        psl.ZeroTest.summary,
        psl.ZeroTest.estimates,
        lambda each: each.hypotheses,
        lambda each: each.diagnostics,
        lambda each: each.sensitivity([0.8]),
        lambda each: each.predictive_checks(draws=200).summary(),
    ):
        pd.testing.assert_frame_equal(table(loaded), table(result))
    xarray.testing.assert_equal(loaded.idata, result.idata)
    assert loaded.idata.attrs == result.idata.attrs
    best = result.hypotheses.present[result.hypotheses.posterior_prob.idxmax()]
    for options in ({"log_likelihood": True}, {"group_effects": False}):
        xarray.testing.assert_equal(
            loaded.posterior(best, **options), result.posterior(best, **options)
        )


@pytest.mark.filterwarnings("ignore:Every hypothesis fits badly")
@pytest.mark.parametrize(
    ("make", "method"), [(elaborate, "bridge"), (known_errors, "bridge"), (counts, "indicator")]
)
def test_a_result_opens_whole_and_can_be_saved_again(make, method, tmp_path):
    result = make().test_zero(seed=2**70, method=method, target_mcse=0.05)
    loaded = psl.load(result.save(tmp_path / "first.nc"))
    assert_same(psl.load(loaded.save(tmp_path / "first.nc")), result)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "terms"),
    [
        ("gaussian", "(1 | c)"),
        ("gaussian", "(1 + z | i) + (1 | c)"),
        ("poisson", "(1 | c)"),
        ("binomial", "(1 + x | i) + (1 | c)"),
    ],
)
def test_effects_too_many_to_save_are_drawn_given_the_saved_parameters(
    family, terms, tmp_path, monkeypatch
):
    prior = psl.sd_prior(psl.SpikeSlab(psl.HalfNormal(1)), "c")
    model = psl.Model(f"y ~ x + {terms}", design_data(1, family), family=family, priors=prior)
    result = model.test_zero(seed=1, target_mcse=0.05)
    monkeypatch.setattr(draws, "MOST_SAVED_EFFECTS", 0)
    path = result.save(tmp_path / "result.nc")
    assert "effect_c" not in xarray.load_dataset(path, group="posterior")
    found, expected = psl.load(path).idata.posterior, result.idata.posterior
    xarray.testing.assert_equal(found["sd"], expected["sd"])
    absent = found["sd"].sel(component="1|c") == 0
    assert ((found["effect_c"] == 0).all("c_level") == absent).all()
    for name in (x for x in expected.data_vars if x.startswith("effect")):
        assert found[name].coords.equals(expected[name].coords)
        one, other = (x[name].values.reshape(2000, -1) for x in (found, expected))
        assert (abs(one.mean(axis=0) - other.mean(axis=0)) < 0.2 * other.std(axis=0)).all()
        assert np.mean(one.std(axis=0) / other.std(axis=0)) == pytest.approx(1, abs=0.05)


def test_format_1_still_opens(tmp_path):
    loaded = psl.load(SAVED / "format1.nc")
    assert loaded.summary()["log_bf10"].round(3).to_dict() == {"x": -0.790, "x|größe/1": 3.258}
    assert loaded.hypotheses["log_ml"].round(3).tolist() == [-154.185, -150.422, -146.992, -147.855]
    # Its defaults stay those that it was made with.
    assert "HalfStudentT(df=3, scale=1.07534)  [default, scaled to the data]" in repr(loaded)
    assert "Normal(mean=0.0726376, sd=2)" in repr(loaded)
    assert "89 rows (1 more dropped" in repr(loaded)
    assert loaded.idata["posterior"]["effect_j"].shape == (2, 150, 4)
    # Its data and priors are whole too, so they refit as their source does.
    source = elaborate(psl.sd_prior(psl.HalfStudentT(3, 1.07534), "1|größe/1"))
    saved, fresh = (each.sensitivity([0.02]) for each in (loaded, source.test_zero(seed=1)))
    assert "refit" in set(saved.source)
    errors = np.hypot(saved.log_bf10_mcse, fresh.log_bf10_mcse)
    assert (abs(saved.log_bf10 - fresh.log_bf10) < 4 * errors).all()


def centred_student_t():
    data = design_data(1, rows=60).set_index(pd.Index([f"r{n}" for n in range(60)]))
    prior = psl.sd_prior(psl.SpikeSlab(psl.HalfNormal(0.5)), "z|i")
    return psl.Model("y ~ x + (1 + z | i)", data, family="student_t", priors=prior)


def test_format_2_still_opens():
    loaded, source = psl.load(SAVED / "format2.nc"), centred_student_t()
    assert loaded.summary()["log_bf10"].round(3).to_dict() == {"z|i": -0.19}
    assert repr(source).split("Priors")[1] in repr(loaded)
    assert loaded.idata["observed_data"]["row"].values[-1] == "r59"
    assert loaded.idata["posterior"]["nu"].min() > 2


def test_a_new_process_prints_plots_and_reports_without_running_the_formula(tmp_path):
    marker = tmp_path / "ran"
    formula = f"y ~ I(x + 0 * len(str(np.savetxt({str(marker)!r}, c(1))))) + (1 | g)"
    result = psl.Model(formula, simulate(1)).test_zero(seed=1)
    result.save(tmp_path / "result.nc")
    marker.unlink()
    code = "import pystanslab as p; r = p.load('result.nc'); print(r); r.report('report.html')"
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert run.stdout == f"{result}\n"
    assert "data:image/png" in (tmp_path / "report.html").read_text("utf-8")
    assert not marker.exists()


def test_newer_foreign_and_damaged_files(result, tmp_path):
    path = result.save(tmp_path / "result.nc")
    whole, bad = path.read_bytes(), tmp_path / "bad.nc"
    at = whole.index(result.idata["observed_data"]["y"].values.tobytes())
    cases = [
        b"",
        b"y,x\n1,2\n",
        whole[: len(whole) // 2],
        whole[:at] + b"12345678" + whole[at + 8 :],
    ]
    for content in [*cases, whole.replace(b"GCOL", b"GCOl"), whole[:-1]]:
        bad.write_bytes(content)
        with pytest.raises(psl.FileError, match="damaged"):
            psl.load(bad)
    result.idata.to_netcdf(bad, engine="h5netcdf")
    with pytest.raises(psl.FileError, match="not a result saved by pystanslab"):
        psl.load(bad)
    with h5netcdf.File(path, "a") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(psl.FileError, match=r"format version 99.*upgrade"):
        psl.load(path)
    with pytest.raises(psl.FileError, match="No such file"):
        psl.load(tmp_path / "absent.nc")


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file_and_nothing_else(error, result, tmp_path, monkeypatch):
    def fail(descriptor):
        raise error

    path = tmp_path / "result.nc"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(psl.FileError if isinstance(error, OSError) else KeyboardInterrupt):
        result.save(path)
    assert [(each, each.read_text()) for each in tmp_path.iterdir()] == [(path, "old")]


def test_saving_keeps_a_files_permissions_and_links(result, tmp_path):
    path, link = tmp_path / "result.nc", tmp_path / "link.nc"
    path.touch(0o600)
    link.symlink_to(path)
    result.save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert psl.load(path).seed == 1


@pytest.mark.parametrize("call", ["save", "report"])
def test_a_bad_path_is_refused_before_any_work(call, result, tmp_path, no_stan):
    for path in (tmp_path, tmp_path / "absent" / "file"):
        with pytest.raises(psl.FileError, match="Cannot write"):
            getattr(result, call)(path)
