"""Every kind of generated program has the same value and gradient on both engines."""

import json
import logging
import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import bridgestan
import numpy as np
import psutil
import pytest
from models import KINDS, kind_of_model
from support import design_data, full_target, grouped, relatedness, simulate, targets

import pystanslab as psl
from pystanslab.engines import cmdstan
from pystanslab.engines.density import Density


def assert_engines_agree(program, data=None):
    compiled, embedded = cmdstan.executable(program.code), Density(program)
    for point in np.random.default_rng(1).normal(size=(3, program.dimension)):
        row = compiled.log_prob(program.named(point), data or program.data, sig_figs=18).iloc[0]
        value, gradient = embedded.value_and_gradient(point)
        assert value == pytest.approx(row.iloc[0], rel=1e-11)
        assert embedded.value(point) == pytest.approx(value, rel=1e-13)
        np.testing.assert_allclose(gradient, row.iloc[1:], rtol=1e-8, atol=1e-9)


@pytest.mark.slow
@pytest.mark.cmdstan
@pytest.mark.parametrize("kind", KINDS)
def test_value_and_gradient(kind):
    null, full = targets(kind_of_model(kind))
    # A compile is slow, and other tests run the constant-sigma likelihood without groups.
    nulls = [(null, 0)] * (kind in ("sigma formula", "logit"))
    for target, refinement in (*nulls, (full, 0), (full, 4)):
        assert_engines_agree(target.program(refinement))


@pytest.mark.cmdstan
def test_fits_agree(caplog):
    model, scratch = kind_of_model("logit"), Path(tempfile.gettempdir())
    with caplog.at_level(logging.DEBUG, "cmdstanpy"):
        first, second = model.fit(), model.fit(engine="embedded")
    assert not [record for record in caplog.records if record.name == "cmdstanpy"]
    assert not list(scratch.glob("tmp*/model_*/*.csv"))
    assert (first.engine, second.engine) == ("cmdstan", "embedded")
    assert first.objective == pytest.approx(second.objective, abs=1e-8)
    assert first.sds == pytest.approx(second.sds, abs=1e-6)
    for dpar, values in first.coefficients.items():
        assert values == pytest.approx(second.coefficients[dpar], abs=1e-6)
    assert_engines_agree(first._mode.target.program(0))


EVERY_STRUCTURE = "y ~ x + (1 | c) + (1 + x || a) + (1 + x + z | i) + (1 | j)"


@pytest.mark.slow
@pytest.mark.cmdstan
@pytest.mark.parametrize("sigma", ["1", "z"])
def test_gaussian_elimination(sigma):
    data = design_data(1, rows=400).assign(c=lambda d: d.row // 2, a=lambda d: d.row // 4)
    cov = {"j": relatedness(3)[0]} if sigma == "z" else None
    target = full_target(psl.Model([EVERY_STRUCTURE, f"sigma ~ {sigma}"], data, cov=cov))
    assert "c within a, one of 25" in target.integrator.describe(0)
    assert_engines_agree(target.program(0))


@pytest.mark.slow
@pytest.mark.cmdstan
def test_pooled_crossed_factors():
    data = design_data(1, rows=2000).assign(c=lambda d: d.row // 4)
    target = full_target(psl.Model("y ~ x + (1 | c) + (1 | i) + (1 | j)", data))
    assert "shrinkage" in target.program(0).code
    assert_engines_agree(target.program(0))


@pytest.mark.slow
@pytest.mark.cmdstan
def test_sampled_effects_on_both_engines():
    priors = [psl.sd_prior(psl.SpikeSlab(psl.HalfNormal(1)), "j")]
    data = design_data(1, "binomial", rows=150)
    model = psl.Model("y ~ x + (1 + x | i) + (1 | j)", data, family="binomial", priors=priors)
    assert_engines_agree(full_target(model).exact(0).program(0))
    one, other = (model.sample(seed=1, engine=name) for name in ("cmdstan", "embedded"))
    for name in ("sd", "cor", "effect_x|i"):
        means = [tree.posterior[name].mean(("chain", "draw")) for tree in (one, other)]
        np.testing.assert_allclose(*means, atol=0.06)


@pytest.mark.slow
@pytest.mark.cmdstan
def test_laplace_fits_agree():
    model = psl.Model("y ~ x + (1 + x | i) + (1 | c)", design_data(1, "poisson"), family="poisson")
    first, second = model.fit(engine="cmdstan"), model.fit(engine="embedded")
    assert first.objective == pytest.approx(second.objective, abs=1e-8)
    assert_engines_agree(first._mode.target.program(0))


@pytest.mark.slow
@pytest.mark.cmdstan
@pytest.mark.parametrize("family", ["negative_binomial", "gamma", "beta", "student_t"])
def test_families_with_a_dispersion(family):
    assert_engines_agree(
        full_target(psl.Model("y ~ 1 + (1 | g)", grouped(family), family=family)).program(1)
    )


@pytest.mark.cmdstan
def test_an_export_runs_on_cmdstan(tmp_path):
    model = kind_of_model("poisson")
    entry = json.loads((model.export(tmp_path) / "manifest.json").read_text())["hypotheses"][1]
    data = tmp_path / entry["runs"][0]["data"]
    code = (tmp_path / entry["program"]).read_text()
    program = replace(targets(model)[1].program(0), code=code, data=json.loads(data.read_text()))
    assert_engines_agree(program, data)


@pytest.mark.slow
@pytest.mark.cmdstan
def test_simultaneous_compiles_share_one_executable(tmp_path, monkeypatch):
    monkeypatch.setenv("PYSTANSLAB_CACHE", str(tmp_path))
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(cmdstan.executable, ["parameters { real x; }"] * 2)
    assert first.exe_file == second.exe_file
    assert [path for path in tmp_path.iterdir() if not path.suffix] == [Path(first.exe_file)]


@pytest.mark.cmdstan
def test_a_damaged_executable_is_rebuilt_and_a_bad_cache_is_named(tmp_path, monkeypatch):
    def build(code, source, home):
        source.write_bytes(b"whole")
        source.chmod(0o700)
        return source

    monkeypatch.setattr(cmdstan, "_compile", build)
    monkeypatch.setenv("PYSTANSLAB_CACHE", str(tmp_path))
    path = Path(cmdstan.executable("code").exe_file)
    path.write_bytes(b"who")
    assert Path(cmdstan.executable("code").exe_file).read_bytes() == b"whole"
    monkeypatch.setenv("PYSTANSLAB_CACHE", str(path / "folder"))
    with pytest.raises(psl.EngineError, match="PYSTANSLAB_CACHE names another folder"):
        cmdstan.executable("code")


@pytest.mark.cmdstan
def test_ctrl_c_in_a_compile_leaves_no_file_or_process(tmp_path):
    def working_there():
        words = (" ".join(x.info["cmdline"] or []) for x in psutil.process_iter(["cmdline"]))
        return [each for each in words if str(tmp_path) in each]

    code = "from pystanslab.engines import cmdstan; cmdstan.executable('parameters { real y; }')"
    restored = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); " + code
    variables = os.environ | {"PYSTANSLAB_CACHE": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, "-c", restored], env=variables, stderr=subprocess.PIPE
    ) as child:
        while child.poll() is None and len(working_there()) < 3:
            time.sleep(0.05)
        child.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in child.communicate()[1]
    assert working_there() == []
    assert {path.suffix for path in tmp_path.iterdir()} <= {".lock"}


@pytest.mark.parametrize("call", ["fit", "sample", "test_zero"])
def test_missing_cmdstan_says_how_to_install_it(call):
    with pytest.raises(psl.EngineError, match="conda install -c conda-forge cmdstan"):
        getattr(kind_of_model("poisson"), call)(engine="cmdstan")


def test_auto_needs_no_cmdstan():
    assert kind_of_model("poisson").fit().engine == "embedded"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts in place a CmdStan that has only a version, and cannot compile."""

    def no_compile(*args, **options):
        raise AssertionError("a compile began")

    def of_version(version):
        (tmp_path / "makefile").write_text(f"CMDSTAN_VERSION := {version}\n")
        monkeypatch.setenv("CMDSTAN", str(tmp_path))
        monkeypatch.setenv("PYSTANSLAB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr("cmdstanpy.compile_stan_file", no_compile)

    return of_version


@pytest.mark.parametrize("version", ["2.37.0", "2.100.1", "3.0.0-rc1"])
def test_auto_takes_a_supported_cmdstan_for_map_fits_alone(install, version):
    install(version)
    assert psl.Model("y ~ x + (1 | g)", simulate(1)).fit().engine == "embedded"
    with pytest.raises(AssertionError, match="a compile began"):
        kind_of_model("poisson").fit()


@pytest.mark.parametrize(
    ("version", "cause"),
    [("2.36.0", "is version 2.36"), ("2.9.0", "is version 2.9"), ("a.b.c", "cannot be read")],
)
def test_an_unsupported_cmdstan_is_passed_over_or_refused_before_a_compile(install, version, cause):
    install(version)
    model = kind_of_model("poisson")
    assert model.fit().engine == "embedded"
    for call in (model.fit, model.sample, model.test_zero):
        with pytest.raises(psl.EngineError, match=f"2.37 or later.*{cause}"):
            call(engine="cmdstan")


def test_nothing_is_downloaded_on_windows(monkeypatch):
    attempts, search = [], bridgestan.model.windows_dll_path_setup
    monkeypatch.setattr("bridgestan.compile.IS_WINDOWS", True)
    monkeypatch.setattr("bridgestan.compile.WINDOWS_PATH_SET", False)
    monkeypatch.setattr("bridgestan.compile.get_bridgestan_path", lambda: attempts.append(1) or ".")
    assert kind_of_model("poisson").test_zero(seed=1, cores=2).reliable
    assert not attempts
    # The user's own models keep the search, and the stand-in does see it.
    assert bridgestan.model.windows_dll_path_setup is search
    monkeypatch.setenv("PATH", "")
    with pytest.warns(RuntimeWarning, match="DLL"):
        search()
    assert attempts
