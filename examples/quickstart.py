"""Does the yield of a dyestuff vary between batches at all?

Data: five preparations from each of six batches (Davies and Goldsmith, Statistical Methods in
Research and Production, 1972), as in lme4's Dyestuff.
"""

from pathlib import Path

import pandas as pd

import pystanslab as psl

dyestuff = pd.read_csv(Path(__file__).parent / "data" / "dyestuff.csv")
print(psl.Model("Yield ~ 1 + (1 | Batch)", dyestuff).test_zero(seed=1))
