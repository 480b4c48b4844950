"""A test's conclusions as plain values."""

from typing import Annotated, Any, Literal, TypedDict

from pystanslab.estimators.findings import Combination, Conclusions, Verdict
from pystanslab.estimators.settings import Settings
from pystanslab.io.saved.damage import require, require_type
from pystanslab.numerics.odds import Estimate, Odds
from pystanslab.spec.resolve import Spec

_SETTINGS = ("seed", "engine", "sampler", "chains", "draws", "max_draws", "target_mcse")
_AS_THEY_ARE = ("method", "engine", "integration", "problems", "checks")

Error = Annotated[float, lambda x: not x < 0]  # NaN where there is none
_Estimate = Annotated[list[float], lambda x: len(x) == 2 and not x[1] < 0]


class _Verdict(TypedDict):
    log_bf10: float
    error: Error
    is_bound: bool


class _Hypothesis(TypedDict):
    present: list[str]
    prior_prob: Annotated[float, lambda x: 0 < x <= 1]
    log_ml: _Estimate
    log_odds: _Estimate


class _Record(TypedDict):
    method: Literal["bridge", "indicator"]
    engine: str
    integration: str
    problems: list[str]
    checks: dict[str, dict[str, bool | float | str]]
    settings: dict[str, Any]  # Settings checks them
    components: dict[str, _Verdict]
    hypotheses: list[_Hypothesis]


def require_hypotheses(spec: Spec, presents: list[list[str]], place: str) -> None:
    """Each is some of the tested terms, in their order, and none comes twice."""
    require(len(set(map(tuple, presents))) == len(presents), place)
    require(all(each == [x for x in spec.tested if x in each] for each in presents), place)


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
    _require_sound(spec, record)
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


def _require_sound(spec: Spec, record: dict[str, Any]) -> None:
    require_type(record, _Record, "conclusions")
    require(record["settings"].keys() == set(_SETTINGS), "conclusions.settings")
    require(record["components"].keys() == spec.tested.keys(), "conclusions.components")
    presents, rows = [own["present"] for own in record["hypotheses"]], record["checks"].values()
    require_hypotheses(spec, presents, "conclusions.hypotheses")
    is_whole = len(presents) == 2 ** len(spec.tested) or record["method"] == "indicator"
    require(presents and is_whole, "conclusions.hypotheses")
    require(len({frozenset(row) for row in rows}) == 1, "conclusions.checks")
    require(all(isinstance(row["sampler"], str) for row in rows), "conclusions.checks")
