"""Bayes factors as priors are stretched: from the draws in hand if they will do, or else afresh."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pystanslab.assessment.coverage import covers
from pystanslab.assessment.prior_ratio import log_prior_ratio, widened
from pystanslab.assessment.reweight import Reweighted, reweight
from pystanslab.assessment.stretch import Stretch
from pystanslab.estimators.findings import Conclusions, Verdict
from pystanslab.estimators.methods import run_test
from pystanslab.estimators.runs import Run
from pystanslab.runtime.progress import Progress
from pystanslab.spec.resolve import Spec


@dataclass(frozen=True)
class Stretched:
    prior: str
    component: str
    scale: float
    verdict: Verdict
    source: str  # "original", "reweighted" or "refit"
    pareto_k: float
    problems: list[str]


@dataclass(frozen=True)
class Sensitivity:
    conclusions: Conclusions
    runs: Sequence[Run]
    target_mcse: float
    progress: Progress

    def along(self, stretch: Stretch, scales: Sequence[float]) -> list[Stretched]:
        specs = {scale: stretch.applied(self.conclusions.spec, scale) for scale in scales}
        names = [stretch.slab_of] if stretch.slab_of else list(self.conclusions.verdicts)
        rows, covered = {}, set()
        # Where the draws cover the furthest stretch in one direction, they cover the lesser ones.
        for scale in sorted(specs, key=lambda each: -abs(math.log(each))):
            self.progress.stage(f"{stretch.label} stretched by {scale:g}")
            source, problems = "original", self.conclusions.problems
            found = {name: Reweighted(self.conclusions.verdicts[name], math.nan) for name in names}
            if scale != 1:
                source = "reweighted"
                found = dict(
                    self._reweighted(stretch, scale, specs[scale], names, (scale > 1) in covered)
                )
                if found:
                    covered.add(scale > 1)
                else:
                    fresh = self._refit(specs[scale])
                    source, problems = "refit", fresh.problems
                    found = {name: Reweighted(fresh.verdicts[name], math.nan) for name in names}
            rows[scale] = {
                name: Stretched(
                    stretch.label, name, scale, each.verdict, source, each.pareto_k, problems
                )
                for name, each in found.items()
            }
        return [rows[scale][name] for name in names for scale in scales]

    def _reweighted(
        self, stretch: Stretch, scale: float, spec: Spec, names: list[str], is_covered: bool
    ) -> Iterator[tuple[str, Reweighted]]:
        """For every name, or for none."""
        old, tested = self.conclusions, list(spec.tested)
        if not all(run.is_reliable for run in self.runs):
            return
        if old.problems or (not stretch.slab_of and any(v.is_bound for v in old.verdicts.values())):
            return
        described = [run.values.as_priors_describe(spec) for run in self.runs]
        ratios = [log_prior_ratio(spec, old.spec, values) for values in described]
        # A narrower prior gains most at its centre, and a wider one just beyond the draws.
        beyond = (log_prior_ratio(spec, old.spec, widened(values)) for values in described)
        ceilings = [np.fmax.reduce(x, initial=stretch.log_ratio_at_centre(scale)) for x in beyond]
        terms, found = [tested.index(name) for name in names], {}
        for name, term in zip(names, terms, strict=True):
            each = reweight(old.verdicts[name], term, self.runs, ratios, ceilings)
            allowed = max(self.target_mcse, 1.1 * old.verdicts[name].error)
            if each is None or each.verdict.error > allowed:
                return
            found[name] = each
        changed = terms[0] if stretch.slab_of else None
        if is_covered or covers(spec, self.runs, ratios, terms, self.progress, changed=changed):
            yield from found.items()

    def _refit(self, spec: Spec) -> Conclusions:
        old = self.conclusions
        settings = replace(old.settings, target_mcse=self.target_mcse, engine="auto")
        return run_test(spec, old.method, settings, self.progress).conclusions()
