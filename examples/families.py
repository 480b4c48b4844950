"""One question under several families, on simulated reaction times."""

import numpy as np

import pystanslab as psl

rng = np.random.default_rng(1)
subject, hard = np.arange(200) // 10, np.arange(200) % 2
mean = np.exp(6 + 0.1 * hard + rng.normal(0, 0.25, 20)[subject])
data = {"subject": subject, "hard": hard, "ms": rng.gamma(12, mean / 12)}

for family in ("gaussian", "student_t", "lognormal", "gamma"):
    model = psl.Model("ms ~ hard + (1 | subject)", data, family=family)
    row = model.test_zero(seed=1).summary().iloc[0]
    print(f"{family:10} log BF10 {row['log_bf10']:.2f} (error {row['log_bf10_mcse']:.3f})")
