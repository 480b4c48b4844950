"""Memory and cores are those that the process may use."""

import sys
import types

import numpy as np
import pytest
from support import full_target, simulate

import pystanslab as psl
from pystanslab.engines.density import Density
from pystanslab.runtime import resources
from pystanslab.targets.parallel import count_workers

GB = 10**9
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the limits are Linux's")


def small_target():
    return full_target(psl.Model("y ~ x + (1 | g)", simulate(1)))


@pytest.mark.parametrize(
    ("membership", "files", "free"),
    [
        ("0::/", {"memory.max": "max", "memory.current": GB}, 64 * GB),
        ("0::/", {"memory.max": 4 * GB, "memory.current": GB}, 3 * GB),
        ("0::/", {"memory.max": GB, "memory.current": 2 * GB}, 0),
        (
            "0::/job/step",
            {
                "job/step/memory.max": 9 * GB,
                "job/step/memory.current": GB,
                "job/memory.max": 5 * GB,
                "job/memory.current": 4 * GB,
                "job/memory.stat": f"anon {2 * GB}\nactive_file {GB}\ninactive_file {GB}\n",
            },
            3 * GB,
        ),
        (
            "5:cpu,cpuacct:/other\n4:memory:/host/container\n0::/",
            {
                "memory/memory.limit_in_bytes": 2 * GB,
                "memory/memory.usage_in_bytes": 2 * GB,
                "memory/memory.stat": f"inactive_file 0\ntotal_inactive_file {GB}\n",
            },
            GB,
        ),
        ("4:memory:/", {"memory/memory.limit_in_bytes": 2**63 - 4096}, 64 * GB),
        ("", {}, 64 * GB),
    ],
)
def test_the_tightest_cgroup_counts(membership, files, free, tmp_path, monkeypatch):
    for name, content in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(resources, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    monkeypatch.setattr(resources, "_under_ulimit", list)
    monkeypatch.setattr("psutil.virtual_memory", lambda: types.SimpleNamespace(available=64 * GB))
    assert resources.free_memory() == free


def test_little_memory_means_fewer_workers(monkeypatch):
    for free, workers in ((64 * GB, 8), (GB / 10, 1)):
        monkeypatch.setattr(resources, "free_memory", lambda free=free: free)
        assert count_workers([small_target()] * 8, cores=8) == workers


def test_stan_running_out_of_memory_is_not_a_density_of_zero(monkeypatch):
    def exhausted(*args, **options):
        raise RuntimeError("std::bad_alloc")

    density = Density(small_target().program(0))
    for name in ("log_density", "log_density_gradient"):
        monkeypatch.setattr(f"bridgestan.StanModel.{name}", exhausted)
    for call in (density.value, density.value_and_gradient):
        with pytest.raises(MemoryError):
            call(np.zeros(density.dimension))
    with pytest.raises(psl.UnsupportedError, match="more memory"):
        psl.Model("y ~ x + (1 | g)", simulate(1)).test_zero(seed=1)
