"""A test's conclusions as plain values."""

from typing import Any

from pystanslab.evidence.odds import Estimate, Odds
from pystanslab.inference.findings import Combination, Conclusions, Verdict
from pystanslab.inference.settings import Settings
from pystanslab.spec.resolve import Spec

_SETTINGS = ("seed", "engine", "sampler", "chains", "draws", "max_draws", "target_mcse")
_AS_THEY_ARE = ("method", "engine", "integration", "problems", "checks")


def store_conclusions(found: Conclusions) -> dict[str, Any]:
    return {name: getattr(found, name) for name in _AS_THEY_ARE} | {
        "settings": {name: getattr(found.settings, name) for name in _SETTINGS},
        "components": {
            name: {"log_bf10": each.odds.log_bf10, "error": each.error, "is_bound": each.is_bound}
            for name, each in found.verdicts.items()
        },
        "hypotheses": [
            {
                "present": each.present,
                "prior_prob": each.prior_prob,
                "log_ml": [each.evidence.value, each.evidence.error],
                "log_odds": [each.log_odds.value, each.log_odds.error],
            }
            for each in found.combinations
        ],
    }


def restore_conclusions(spec: Spec, record: dict[str, Any]) -> Conclusions:
    verdicts = {
        name: Verdict(
            Odds(own["log_bf10"], spec.tested[name].prob_zero), own["error"], own["is_bound"]
        )
        for name, own in record["components"].items()
    }
    combinations = [
        Combination(
            tuple(own["present"]),
            own["prior_prob"],
            Estimate(*own["log_ml"]),
            Estimate(*own["log_odds"]),
        )
        for own in record["hypotheses"]
    ]
    return Conclusions(
        spec=spec,
        settings=Settings(**record["settings"]),
        verdicts=verdicts,
        combinations=combinations,
        **{name: record[name] for name in _AS_THEY_ARE},
    )
