"""Is there any heterogeneity, and any effect? The eight schools of Rubin (1981)."""

import pystanslab as psl

schools = {
    "school": list("ABCDEFGH"),
    "effect": [28, 8, -3, 7, -1, 1, 18, 12],
    "se": [15, 10, 16, 11, 9, 11, 10, 18],
}
priors = [
    psl.coef_prior(psl.SpikeSlab(psl.Normal(0, 10)), "Intercept"),
    psl.sd_prior(psl.SpikeSlab(psl.HalfNormal(10), prob_zero=0.3), "school"),
]
result = psl.Model("effect ~ 1 + (1 | school)", schools, se="se", priors=priors).test_zero(seed=1)
print(result)
print("\nThe pooled effect\n", result.estimates().loc["beta", "Intercept"].round(2))
