"""Does the yield of a dyestuff vary between batches at all?

Data: five preparations from each of six batches (Davies and Goldsmith, Statistical Methods in
Research and Production, 1972), as in lme4's Dyestuff.
"""

import pystanslab as psl

YIELDS = {
    "A": [1545, 1440, 1440, 1520, 1580],
    "B": [1540, 1555, 1490, 1560, 1495],
    "C": [1595, 1550, 1605, 1510, 1560],
    "D": [1445, 1440, 1595, 1465, 1545],
    "E": [1595, 1630, 1515, 1635, 1625],
    "F": [1520, 1455, 1450, 1480, 1445],
}
dyestuff = {
    "Batch": [batch for batch, values in YIELDS.items() for _ in values],
    "Yield": [value for values in YIELDS.values() for value in values],
}

print(psl.Model("Yield ~ 1 + (1 | Batch)", dyestuff).test_zero(seed=1))
