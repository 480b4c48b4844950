"""What a zero test and a sample hand back."""

import copy
import os
import pickle
import re
import signal
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import arviz_stats
import matplotlib
import numpy as np
import pytest
from support import TESTS, all_coefs, public, simulate

import pystanslab as psl

matplotlib.use("agg")


@pytest.fixture(scope="module")
def model():
    slab = psl.variance_prior(psl.SpikeSlab(psl.HalfCauchy(2), prob_zero=0.4), "Batch")
    return psl.Model("Yield ~ 1 + (1 | Batch)", public("Dyestuff2"), priors=[slab])


@pytest.fixture(scope="module")
def result(model):
    return model.test_zero(seed=1)


def test_tables_agree_with_each_other(result):
    row, table = result.summary().loc["1|Batch"], result.hypotheses
    assert table["present"].tolist() == [(), ("1|Batch",)]
    assert table["prior_prob"].tolist() == pytest.approx([0.4, 0.6])
    assert row["bf10"] == pytest.approx(np.exp(table["log_ml"].diff()[1]))
    assert row["prob_zero"] == pytest.approx(0.4 / (0.4 + 0.6 * row["bf10"]))
    assert row["prob_zero"] == pytest.approx(table["posterior_prob"][0])
    assert row["log_bf10_mcse"] == pytest.approx(np.hypot(*table["log_ml_mcse"]))
    assert not row["is_bound"]


def test_printout_has_what_a_paper_needs(result):
    text, row = str(result), result.summary().iloc[0]
    for log_ml in result.hypotheses["log_ml"]:
        assert f"{log_ml:.3f} (error" in text
    for phrase in (
        "H0: variance = 0",
        "H1: variance > 0",
        "variance of 1|Batch",
        "HalfCauchy(scale=2)",
        "default, scaled to the data",
        "favour H0 over H1",
        f"{row['prob_zero']:.3f} (error",
        "seed 1",
    ):
        assert phrase in text
    assert re.search(r"Prior odds, H1 to H0 +1\.50", text)


def test_overwhelming_evidence_prints_no_bare_zero_one_or_infinity():
    result = psl.Model("y ~ x + (1 | g)", simulate(1, groups=100, tau=300)).test_zero(seed=1)
    assert 1000 < result.summary()["log_bf10"].iloc[0] < np.inf
    assert "inf" not in str(result)
    assert re.search(r" \d\.\d\de-\d{3,} \(error.*\n.* 1 - \d\.\d\de-\d{3,} ", str(result))


def test_averaged_draws_have_exact_zeros_in_proportion(result):
    draws = result.idata.posterior
    zero = draws["sd"].sel(component="1|Batch") == 0
    assert float(zero.mean()) == pytest.approx(result.summary()["prob_zero"].iloc[0], abs=1e-3)
    assert (zero == (draws["included"].sel(tested="1|Batch") == 0)).all()
    assert (zero == (draws["effect_Batch"] == 0)).all()
    assert draws["Batch_level"].values.tolist() == list("ABCDEF")
    assert draws["coef"].values.tolist() == ["Intercept"]


def test_one_hypothesis(result):
    assert (result.posterior("Batch").posterior["sd"] > 0).all()
    assert (result.posterior(()).posterior["sd"] == 0).all()
    assert "effect_Batch" not in result.posterior(["1|Batch"], group_effects=False).posterior
    with pytest.raises(psl.PriorError, match="Did you mean '1\\|Batch'"):
        result.posterior("Bach")


def test_arviz_runs_on_the_draws(result):
    import arviz_plots
    from matplotlib import pyplot

    for tree in (result.idata, result.posterior("Batch")):
        summary = arviz_stats.summary(tree, round_to="none")
        assert summary.loc["sigma", "mean"] == pytest.approx(float(tree.posterior["sigma"].mean()))
        assert summary.loc["sd[1|Batch]", "r_hat"] < 1.02
        assert "sd" in arviz_plots.plot_trace(tree, backend="matplotlib").viz["plot"]
        pyplot.close("all")


@pytest.mark.parametrize("sampler", ["nuts", "independence"])
def test_sample_matches_a_closed_form_posterior(sampler):
    data = simulate(2)
    priors = [
        all_coefs(psl.Normal(0, 2)),
        psl.dpar_prior(psl.Discrete([1.2], [1]), "sigma"),
        psl.sd_prior(psl.Discrete([0.7], [1]), "g"),
    ]
    tree = psl.Model("y ~ x + (1 | g)", data, priors=priors).sample(seed=1, sampler=sampler)
    columns = np.column_stack([np.ones(len(data)), data.x, np.eye(6)[data.g]])
    covariance = np.linalg.inv(columns.T @ columns / 1.2**2 + np.diag([1 / 4] * 2 + [1 / 0.49] * 6))
    draws = np.concatenate([tree.posterior["beta"], tree.posterior["effect_g"]], axis=2)
    assert draws.shape == (4, 1000, 8)
    expected = covariance @ columns.T @ data.y / 1.2**2
    np.testing.assert_allclose(draws.mean(axis=(0, 1)), expected, atol=0.035)
    np.testing.assert_allclose(np.cov(draws.reshape(-1, 8).T), covariance, atol=0.02)


def test_sample_without_a_random_term():
    tree = psl.Model(["y ~ x", "sigma ~ f"], simulate(1)).sample(seed=1)
    assert set(tree.posterior.data_vars) == {"beta", "beta_sigma"}
    assert tree.sample_stats["diverging"].dtype == bool


def test_seeds(model, result):
    assert model.test_zero(seed=1).hypotheses.equals(result.hypotheses)
    assert not model.test_zero(seed=1 + 2**32).hypotheses.equals(result.hypotheses)
    unseeded = model.test_zero()
    assert model.test_zero(seed=unseeded.seed).hypotheses.equals(unseeded.hypotheses)


def test_models_and_results_survive_pickling_copying_and_threads(model, result):
    for clone in (copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))):
        assert str(clone(model).test_zero(seed=1)) == str(clone(result)) == str(result)
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(lambda _: str(model.test_zero(seed=1)), range(3))) == {str(result)}


def test_a_model_is_immutable_and_keeps_its_own_data():
    data = simulate(1)
    model = psl.Model("y ~ x + (1 | g)", data)
    before = model.fit().loglik
    data.loc[:, ["y", "x"]] = 0.0
    assert model.fit().loglik == before
    with pytest.raises(AttributeError):
        model.formula = "y ~ 1"


def test_odd_names_stay_text():
    name = "a/b */ <script>$\n"
    data = simulate(1).assign(**{name: lambda d: "*/\n" + d.g.astype(str)})
    model = psl.Model(f"y ~ x + (1 | `{name}`)", data)
    assert model.stan_code() == psl.Model("y ~ x + (1 | g)", data).stan_code()
    result = model.test_zero(seed=1)
    assert "<script>$\\n" in str(result)
    assert result.idata.posterior["component"].item() == f"1|{name}"


def test_short_runs_are_silent(model, capfd):
    model.test_zero(seed=1)
    assert capfd.readouterr() == ("", "")


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="sends SIGINT")
@pytest.mark.parametrize("sampler", ["nuts", "independence"])
def test_a_long_run_shows_progress_and_stops_on_ctrl_c(sampler):
    code = (
        "import signal, support, pystanslab as psl\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "data = support.simulate(1, 'binomial', groups=300)\n"
        "model = psl.Model('y ~ x + (1 | g)', data, family='binomial')\n"
        f"model.test_zero(draws=50_000, sampler={sampler!r})"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code], cwd=TESTS, stderr=subprocess.PIPE
    ) as process:
        try:
            assert b"pystanslab: with" in process.stderr.read(30)
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=30)[1]
        finally:
            process.kill()


def test_threads_leave_the_warning_filters_alone():
    model = psl.Model("y ~ x + (1 | g)", simulate(1))
    model.test_zero(seed=1)  # imports may add filters
    before = list(warnings.filters)
    with ThreadPoolExecutor(2) as pool:
        assert all(pool.map(lambda seed: model.test_zero(seed=seed).reliable, range(8)))
    assert warnings.filters == before
