"""Exports of Stan programs and their data."""

import json
import subprocess
import sys

import numpy as np
import pytest
import stanli
from models import kind_of_model
from support import ROOT, simulate

import pystanslab as psl


def test_export_writes_each_point_of_a_finite_slab(tmp_path):
    slab = psl.sd_prior(psl.Discrete([1, 2], [0.3, 0.7]), "g")
    model = psl.Model("y ~ x + (1 | g)", simulate(1), priors=[slab])
    null, full = json.loads((model.export(tmp_path) / "manifest.json").read_text())["hypotheses"]
    assert (null["present"], full["present"]) == ([], ["1|g"])
    assert (tmp_path / full["program"]).read_text() == model.stan_code()
    assert [run["weight"] for run in full["runs"]] == [0.3, 0.7]
    assert [json.loads((tmp_path / r["data"]).read_text())["x_tau"] for r in full["runs"]] == [1, 2]


def test_export_never_overwrites_other_content(tmp_path):
    model = kind_of_model("gaussian")
    model.export(tmp_path)
    model.export(tmp_path)
    (tmp_path / "h1" / "model.stan").write_text("my edits")
    with pytest.raises(psl.OptionError, match="exists and differs"):
        model.export(tmp_path)
    assert (tmp_path / "h1" / "model.stan").read_text() == "my edits"


def test_committed_stan_models_are_current(tmp_path):
    """If this fails, run scripts/write_stan_models.py."""
    subprocess.run([sys.executable, ROOT / "scripts/write_stan_models.py", tmp_path], check=True)
    fresh = sorted(path.relative_to(tmp_path) for path in tmp_path.glob("*/h*"))
    committed = ROOT / "stan_models"
    assert fresh == sorted(path.relative_to(committed) for path in committed.glob("*/h*"))
    for folder in fresh:
        codes, values = [], []
        for path in (tmp_path / folder, committed / folder):
            codes.append((path / "model.stan").read_text())
            data = json.loads((path / "data.json").read_text())
            # The data may differ by rounding between machines, so compare what they give.
            built = stanli.bridgestan_model(stan_code=codes[-1], data=data)
            values.append(built.log_density(np.full(built.param_unc_num(), 0.3)))
        assert codes[0] == codes[1]
        assert values[0] == pytest.approx(values[1], rel=1e-9)
