"""A file with a sound checksum and unsound content is refused when it is loaded."""

import copy
import hashlib
import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest
import xarray
from models import elaborate
from support import SAVED

import pystanslab as psl
from pystanslab.io.saved import netcdf

ABSENT = object()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    result = elaborate().test_zero(seed=1, target_mcse=0.1, chains=2, draws=100)
    return result.save(tmp_path_factory.mktemp("saved") / "result.nc")


def seal(tree, path):
    content = bytes(tree.to_netcdf(engine="h5netcdf"))
    path.write_bytes(content + b"pystanslab sha256:" + hashlib.sha256(content).digest())
    return path


def places(node, trail=()):
    """Every key at every depth, and the first item of each list."""
    children = node.items() if isinstance(node, dict) else enumerate(node[:1])
    for key, child in children:
        yield (*trail, key), child
        if isinstance(child, dict | list) and key not in ("checks", "contents"):
            yield from places(child, (*trail, key))


def changed(record, trail, value):
    node = record = copy.deepcopy(record)
    for key in trail[:-1]:
        node = node[key]
    if value is ABSENT:
        del node[trail[-1]]
    else:
        node[trail[-1]] = value
    return record


def loads(tree, record, monkeypatch):
    """From memory, since writing thousands of files would take minutes."""
    monkeypatch.setattr(netcdf, "read", lambda path: (tree, record))
    try:
        psl.load("result.nc")
    except psl.FileError:
        return False
    return True


@pytest.mark.slow
@pytest.mark.parametrize("version", ["first", "present"])
def test_any_missing_or_mistyped_entry(version, path, monkeypatch):
    tree, record = netcdf.read(SAVED / "format1.nc" if version == "first" else path)
    assert loads(tree, record, monkeypatch)
    # These are lists of any length, which are whole without an entry.
    optional = {"programs", "versions", "defaulted", "correlations"}
    accepted = [
        (trail, value)
        for trail, old in places(record)
        for value in (ABSENT, [[{}]], {"": [{}]}, 1.5 if isinstance(old, str | None) else "?")
        if not (value is ABSENT and optional & set(trail[-2:-1]))
        and not (old is None and value == 1.5)
        and loads(tree, changed(record, trail, value), monkeypatch)
    ]
    assert accepted == []


@pytest.mark.parametrize(
    ("trail", "value"),
    [
        (("conclusions", "components", "x", "log_bf10"), np.nan),
        (("conclusions", "hypotheses", 0, "log_odds", 0), 10**400),
        (("conclusions", "hypotheses", 0, "present"), ["unknown"]),
        (("design", "random", 0, "grouping"), -1),
        (("design", "family"), "poisson"),
        (("priors", "tested", "x", "prob_zero"), 1),
        (("priors", "coefficients", "mu", "given", 0, "column"), 9),
        (("runs", 0, "shape"), [1, 1]),
    ],
    ids=lambda each: str(each)[:50],
)
def test_an_entry_out_of_range(trail, value, path, monkeypatch):
    tree, record = netcdf.read(path)
    assert not loads(tree, changed(record, trail, value), monkeypatch)


def test_any_missing_or_misshapen_array(path, monkeypatch):
    tree, record = netcdf.read(path)
    groups = {name: node.to_dataset() for name, node in tree.children.items()}
    for group in ("design", "runs", "observed_data", "posterior", "h1_posterior", "sample_stats"):
        own, variants = groups[group], [None]
        for name, each in own.data_vars.items():
            variants += [own.drop_vars(name), own.assign({name: each.astype(str)})]
            variants.append(own.assign({name: each.expand_dims("extra")}))
        variants += [own.isel({dim: slice(1, None)}) for dim in own.dims]
        for variant in variants:
            content = {x: y for x, y in (groups | {group: variant}).items() if y is not None}
            damaged = xarray.DataTree.from_dict(content)
            damaged.attrs = tree.attrs
            assert not loads(damaged, record, monkeypatch), (group, variant)


@pytest.mark.parametrize(
    ("group", "name", "value"),
    [
        ("design", "grouping0_codes", 7),
        ("design", "grouping0_codes", -1),
        ("design", "trials", -1),
        ("design", "response", np.nan),
        ("design", "mu_matrix", np.inf),
        ("design", "grouping1_covariance", -9),
        ("runs", "included", 2),
        ("runs", "sd", -1),
        ("runs", "log_weight", np.nan),
        ("h0_posterior", "beta", np.nan),
    ],
)
def test_a_value_out_of_range(group, name, value, path, monkeypatch):
    tree, record = netcdf.read(path)
    tree[group][name].values.flat[0] = value
    assert not loads(tree, record, monkeypatch)


@pytest.mark.parametrize(
    "attributes",
    [
        {"record": "{"},
        {"record": "[]"},
        {"record": "[" * 100_000},
        {"record": 3},
        {"format_version": "one"},
        {"format_version": 0},
        {"seed": [1, 2]},
    ],
    ids=lambda each: json.dumps(each)[:30],
)
def test_bad_attributes(attributes, path, tmp_path):
    tree, _ = netcdf.read(path)
    tree.attrs.update(attributes)
    with pytest.raises(psl.FileError, match=r"bad\.nc' is damaged"):
        psl.load(seal(tree, tmp_path / "bad.nc"))


@pytest.mark.parametrize("error", [TimeoutError, RuntimeError, KeyError])
@pytest.mark.parametrize(
    ("owner", "step"),
    [(Path, "read_bytes"), (xarray, "open_datatree"), (np, "unique"), (os, "fsync")],
)
def test_a_signal_handlers_exception_is_not_damage(error, owner, step, path, tmp_path, monkeypatch):
    def handler(number, frame):
        raise error

    result, before = psl.load(path), signal.signal(signal.SIGINT, handler)
    monkeypatch.setattr(owner, step, lambda *args, **options: signal.raise_signal(signal.SIGINT))
    try:
        with pytest.raises(error):
            result.save(tmp_path / "again.nc") if step == "fsync" else psl.load(path)
    finally:
        monkeypatch.undo()
        signal.signal(signal.SIGINT, before)
