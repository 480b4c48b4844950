"""From a data frame to a report. Writes plot.png, result.nc and report.html where it is run.

The data are those of quickstart.py.
"""

from pathlib import Path

import pandas as pd

import pystanslab as psl

dyestuff = pd.read_csv(Path(__file__).parent / "data" / "dyestuff.csv")
result = psl.Model("Yield ~ 1 + (1 | Batch)", dyestuff).test_zero(seed=1)
print(result.sensitivity([0.25, 0.5, 1, 2, 4]))
print(result.predictive_checks())
result.plot().savefig("plot.png", dpi=130)
result.save("result.nc")
print("Wrote", result.report("report.html"))
