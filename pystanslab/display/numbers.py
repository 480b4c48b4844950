"""Numbers as text, from their logs, so that none is rounded to 0, 1 or infinity."""

import math

from scipy import special


def from_log(log_value: float, figures: int = 3) -> str:
    if abs(log_value) < math.log(1000):
        text = f"{math.exp(log_value):#.{figures}g}".rstrip(".")
        if "e" not in text:
            return text
    exponent, fraction = divmod(log_value / math.log(10), 1)
    mantissa, _, carry = f"{10**fraction:.{figures - 1}e}".partition("e")
    return f"{mantissa}e{int(exponent) + int(carry):+03d}"


def probability(log_odds: float) -> str:
    if log_odds > math.log(999):
        return f"1 - {from_log(special.log_expit(-log_odds))}"
    return from_log(special.log_expit(log_odds))


def probability_error(log_odds: float, log_odds_error: float) -> str:
    """By the delta method."""
    if not 0 < log_odds_error < math.inf:
        return error(log_odds_error)
    slope = special.log_expit(log_odds) + special.log_expit(-log_odds)
    return from_log(slope + math.log(log_odds_error), figures=2)


def error(value: float) -> str:
    if value == 0:
        return "none: exact"
    return from_log(math.log(value), figures=2) if math.isfinite(value) else "unknown"


def beside_error(value: float, standard_error: float) -> str:
    """With as many decimals as the error makes meaningful, and at least three."""
    known = 0 < standard_error < math.inf
    decimals = min(max(-math.floor(math.log10(standard_error)), 3), 8) if known else 5
    return f"{value:.{decimals}f} (error {error(standard_error)})"
