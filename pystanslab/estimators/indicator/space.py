"""The product space: standard coordinates and a configuration, with its Stan programs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from pystanslab.arrays import Bools, Floats
from pystanslab.codegen.fragments import Datum, Fragments, Parameter, Program, block, render
from pystanslab.estimators.indicator.maps import Map
from pystanslab.estimators.indicator.pilot import Pilot
from pystanslab.spec.hypotheses import Hypothesis, Submodel, switches_of
from pystanslab.targets.target import switchable

# Each input of a configuration, its length in Stan, and its meaning.
_INPUTS = (
    ("log_prior", "", "its working prior, and the log determinant of its root"),
    ("used", "T", "1 for each coordinate that it has a parameter for"),
    ("map_root", "T * T", "correlates the coordinates"),
    ("map_shift", "T", "a parameter is shift + slope * s + bend * log(Phi(s))"),
    ("map_slope", "T", "see map_shift"),
    ("map_bend", "T", "see map_shift"),
    ("setting", "T_set", "its switches, and what follows from them"),
)

_MAP = """
    vector[T] normal_score = to_matrix(map_root, T, T) * standard;
    vector[T] near = fmax(normal_score, -35);  // Phi underflows, and a long tail can reach there
    vector[T] log_Phi = log(0.5 * erfc(-near / sqrt2()));
    vector[T + T_set] theta
      = append_row(map_shift + map_slope .* normal_score + map_bend .* log_Phi, setting);
    // The map's Jacobian where a coordinate is used, and a normal pseudo-prior where it is not.
    vector[T] mills = exp(-0.5 * square(near) - log_Phi) / sqrt(2 * pi());
    real lp = log_prior + sum(log(map_slope + map_bend .* mills + 1 - used))
              - 0.5 * dot_product(1 - used, square(standard) + log(2 * pi()));
"""


@dataclass(frozen=True)
class WorkingPrior:
    """The prior over hypotheses that the chains run under.

    It is the user's prior times a sum, to which each tested term adds one value if absent and
    another if present. With each value near 1 / P(that state | data), the chains visit both states
    of every term. A sum favours one unlikely state at a time, so the weights back to the user's
    prior stay bounded.
    """

    log_terms: Floats  # tested term, absent or present

    @classmethod
    def balancing(cls, log_odds: Floats, left_alone: Bools) -> "WorkingPrior":
        terms = -special.log_expit(np.column_stack([-log_odds, log_odds]))
        return cls(np.where(left_alone[:, None], 0, terms))

    def log_tilt(self, switches: Bools) -> float:
        return float(np.logaddexp.reduce(np.where(switches, *self.log_terms.T[::-1])))


@dataclass(frozen=True)
class Configuration:
    switches: Bools
    log_tilt: float  # of its working prior over the user's
    map: Map
    root: Floats
    inputs: tuple[float | Floats, ...]  # as in _INPUTS

    def parameters(self, standard: Floats) -> Floats:
        """Points of the switchable target."""
        settings = np.tile(self.inputs[-1], (len(standard), 1))
        return np.hstack([self.map.at(standard @ self.root), settings])


@dataclass(frozen=True)
class Space:
    pilot: Pilot
    working: WorkingPrior

    @property
    def dimension(self) -> int:
        return len(self.pilot.runs[-1].map.active)

    def configure(self, hypothesis: Hypothesis, submodel: Submodel) -> Configuration:
        target = self.pilot.target
        switches = switches_of(target.spec, hypothesis.present)
        own, tilt = self.pilot.map_for(submodel, switches), self.working.log_tilt(switches)
        root, settings = own.root, switchable(target, submodel).parameters.settings()
        log_prior = math.log(hypothesis.prior_prob * submodel.weight) + tilt
        log_prior += np.linalg.slogdet(root)[1]
        inputs = (
            log_prior,
            own.active.astype(float),
            root.ravel(),
            own.shift,
            own.slope,
            own.bend,
            settings,
        )
        return Configuration(switches, tilt, own, root, inputs)

    def summed(self, configurations: Sequence[Configuration]) -> Program:
        """Its parameters are the standard coordinates and any noise."""
        shared, body = self._term()
        data, copies = [Datum("int<lower=1>", "C", len(configurations), "configurations")], []
        for index, (name, size, comment) in enumerate(_INPUTS):
            kind, values = (
                f"vector[{size}]" if size else "real",
                [c.inputs[index] for c in configurations],
            )
            data.append(Datum(f"array[C] {kind}", f"{name}_of", np.array(values), comment))
            copies.append(f"{kind} {name} = {name}_of[config];")
        loop = block("for (config in 1 : C) ", *copies, *body, "log_term[config] = lp;")
        own = Fragments(
            data=tuple(data),
            transformed=("vector[C] log_term;  // its softmax gives each one's probability", loop),
            model=("target += log_sum_exp(log_term);",),
        )
        return render(shared + own, "The model indicators are summed out.")

    def conditional(self) -> Program:
        """A configuration's inputs follow those parameters, so that one program serves them all."""
        shared, body = self._term()
        lengths = {
            "": None,
            "T": self.dimension,
            "T * T": self.dimension**2,
            "T_set": self._settings,
        }
        inputs = tuple(
            Parameter(name, comment, lengths[size], size) for name, size, comment in _INPUTS
        )
        own = Fragments(parameters=inputs, model=(*body, "target += lp;"))
        return render(shared + own, "The joint density with one configuration of the indicators.")

    @property
    def _settings(self) -> int:
        return self.pilot.target.transform.dimension - self.dimension

    def _term(self) -> tuple[Fragments, list[str]]:
        """Statements that put one configuration's log joint density in `lp`."""
        target = self.pilot.target
        whole, places = target.fragments(self.pilot.refinement), target.transform.positions
        unpacked = [
            f"{each.type} {each.name} = theta[{at.start + 1}{f' : {at.stop}' * bool(each.size)}];"
            for each in whole.parameters
            if (at := places.get(each.name))
        ]
        sizes = (
            Datum("int<lower=1>", "T", self.dimension, "parameters of the fullest hypothesis"),
            Datum("int<lower=1>", "T_set", self._settings, "settings of a configuration"),
        )
        standard = Parameter("standard", "near a standard normal in all", self.dimension, "T")
        noise = tuple(each for each in whole.parameters if each.name not in places)
        terms = [statement.replace("target +=", "lp +=") for statement in whole.model]
        shared = Fragments(
            whole.functions,
            sizes + whole.data,
            (standard, *noise),
            notation=whole.notation,
            method=whole.method,
        )
        return shared, [_MAP, *unpacked, *whole.transformed, *terms]
