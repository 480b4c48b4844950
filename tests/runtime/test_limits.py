"""Past a limit the refusal is quick, and below it memory stays flat. Each runs under caps."""

import re
import subprocess
import sys

import pytest

PREAMBLE = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (90, 90))
import numpy as np, pandas as pd, pystanslab as psl
rng, rows = np.random.default_rng(1), np.arange(20_000)
data = pd.DataFrame(rng.normal(size=(len(rows), 61)), columns=["y", *(f"x{i}" for i in range(60))])
data = data.assign(g=rows // 4, h=rows % 4999, few=rows % 30)
def model(formula, rows=None):
    return psl.Model(formula, data[:rows])
def names(count, joint):
    return joint.join(f"x{i}" for i in range(count))
"""
REFUSED = {
    "model('y ~ ' + names(30, '*'))": "expands to over",
    "model(f'y ~ ({names(30, chr(43))})^12')": "expands to over",
    "model('y ~ ' + names(10, '*'))": "limit of 500",
    "model('y ~ factor(x0 + 1):factor(x1 + 1)')": "limit of 500",
    "model('y ~ ' + 'x0 + ' * 5000 + 'x1')": "20,000",
    "model('y ~ ' + '(' * 100 + 'x0' + ')' * 100)": "limit of 30",
    "model(f'y ~ ({names(60, chr(43))} || few)')": "limit of 50",
    "model(f'y ~ ({names(20, chr(43))} | few)')": "limit of 16",
    "model(f'y ~ ({names(9, chr(43))} || few)').test_zero()": "limit is 8",
    "model('y ~ (1 | g) + (1 | h)').fit()": "limit of 4,000",
    "model('y ~ (1 | few)').sample(chains=20_000, draws=10)": "limit of 256",
    "model('y ~ (1 | g)').sample(draws=10**6)": "limit of 500,000,000",
}
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")


def run(code):
    command = [sys.executable, "-c", PREAMBLE + code]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()


def test_each_limit_is_a_refusal():
    attempt = "try: {}\nexcept psl.PystanslabError as error: print(repr(str(error)))\n"
    messages = run("".join(map(attempt.format, REFUSED)))
    for message, expected in zip(messages, REFUSED.values(), strict=True):
        assert expected in message


@pytest.mark.parametrize("kind", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_a_model_past_ulimit_is_refused_before_it_is_built(kind):
    (message,) = run(f"""
resource.setrlimit(resource.{kind}, (2 << 30, 2 << 30))
a, b = rng.integers(0, 2500, (2, len(rows)))
try: psl.Model("y ~ (1 | a) + (1 | b)", data.assign(a=a, b=b)).test_zero()
except psl.UnsupportedError as error: print(error)
""")
    assert re.search(r"needs about [23]\.\d GB of memory, and 1\.\d GB are free", message)


def test_draws_past_ulimit_are_refused():
    (message,) = run("""
try: model("y ~ (1 | few)").sample(seed=1, draws=6000, log_likelihood=True)
except psl.UnsupportedError as error: print(error)
""")
    assert "memory" in message


def test_workers_heed_the_affinity():
    assert run("""
import os
from pystanslab.targets.parallel import count_workers
from pystanslab.targets.target import build_targets
from pystanslab.spec.hypotheses import full_hypothesis
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
spec = model("y ~ (1 | few)", 100)._spec
print(count_workers(build_targets(spec, full_hypothesis(spec).submodels) * 4, None))
""") == ["1"]


@pytest.mark.slow
def test_memory_stays_flat_over_repeats_and_hypotheses():
    peaks = run("""
def peak():
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000)
small = model("y ~ x0 + (1 + x0 || few)", 600)
for seed in range(60):
    small.test_zero(seed=seed, target_mcse=0.05, cores=1, progress=False)
    if seed in (9, 59):
        peak()
model(f"y ~ ({names(4, '+')} || few)", 600).test_zero(seed=1, target_mcse=0.1, cores=1)
peak()
""")
    early, late, many = map(float, peaks)
    assert late - early < 15
    assert many - late < 150
