import os

# The tests run in several processes, on arrays too small for BLAS threads to help.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# stanli falls back to a slow interpreter for code that it cannot compile; make that a failure.
os.environ["STANLI_NO_INTERPRETER"] = "1"

import pytest

from pystanslab.engines import cmdstan


@pytest.fixture(autouse=True)
def cmdstan_only_where_marked(request, monkeypatch, tmp_path):
    if not request.node.get_closest_marker("cmdstan"):
        monkeypatch.setenv("CMDSTAN", str(tmp_path / "absent"))
    elif not cmdstan.is_usable() and not os.environ.get("CI"):
        pytest.skip("CmdStan is not installed")


@pytest.fixture
def no_stan(monkeypatch):
    def refuse(*args, **options):
        raise AssertionError("Stan was run")

    monkeypatch.setattr("stanli.bridgestan_model", refuse)
    monkeypatch.setattr("stanli.Model", refuse)
