"""Programs, data and a manifest, for plain CmdStan."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from pystanslab.codegen.correlations import CENTRED
from pystanslab.codegen.notation import random_terms
from pystanslab.codegen.parameters import Parameters
from pystanslab.codegen.plain.program import plain_program
from pystanslab.design.components import by_grouping
from pystanslab.errors import OptionError
from pystanslab.estimators.explore import portable
from pystanslab.io.atomic import replacing
from pystanslab.runtime.progress import Progress
from pystanslab.spec.hypotheses import by_hypothesis, list_hypotheses
from pystanslab.spec.preview import prior_rows
from pystanslab.spec.resolve import Spec
from pystanslab.targets.parallel import require_memory
from pystanslab.targets.target import build_targets

MANIFEST = "manifest.json"


def export(spec: Spec, folder: Path, progress: Progress) -> None:
    files = dict(_files(spec, progress))
    try:
        _write(files, folder)
    except OSError as error:
        raise OptionError(f"Cannot export to {str(folder)!r}: {error}") from error


def _write(files: dict[str, str], folder: Path) -> None:
    for name, text in files.items():
        path = folder / name
        if path.exists() and path.read_bytes() != text.encode():
            raise OptionError(
                f"{str(path)!r} exists and differs from what would be written. Export to a new "
                "folder, or remove this one first."
            )
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with replacing(folder / name) as file:
            file.write(text.encode())


def _files(spec: Spec, progress: Progress) -> Iterator[tuple[str, str]]:
    hypotheses = list_hypotheses(spec)
    targets = build_targets(spec, [each for h in hypotheses for each in h.submodels])
    require_memory(targets)
    entries = []
    for number, (hypothesis, own) in enumerate(by_hypothesis(hypotheses, targets)):
        runs = []
        for point, each in enumerate(own, start=1):
            submodel, (target, refinement) = each.submodel, portable(each, progress)
            program = target.program(refinement)
            suffix = f"_{point}" * (len(hypothesis.submodels) > 1)
            data, plain_data = (f"h{number}/{stem}{suffix}.json" for stem in ("data", "plain"))
            yield f"h{number}/model.stan", program.code
            yield data, _json(program.data)
            plain_code, plain_values = plain_program(each.parameters)
            yield f"h{number}/plain.stan", plain_code
            yield plain_data, _json(plain_values)
            runs.append(
                {
                    "data": data,
                    "plain_data": plain_data,
                    "weight": submodel.weight,
                    "fixed_at": submodel.pinned,
                    "integration": target.integrator.describe(refinement),
                }
            )
        entries.append(
            {
                "present": hypothesis.present,
                "prior_prob": hypothesis.prior_prob,
                "program": f"h{number}/model.stan",
                "plain_program": f"h{number}/plain.stan",
                "stan_names": _stan_names(own[0].parameters),
                "effects": _effects(own[0].parameters),
                "runs": runs,
            }
        )
    yield MANIFEST, _json(_description(spec) | {"hypotheses": entries}, indent=2)


def _stan_names(parameters: Parameters) -> dict[str, Any]:
    sds = {each.name: name for name, each in parameters.scales.items() if each.name != name}
    coefficients = {f"b_{dpar}": each.names for dpar, each in parameters.coordinates.items()}
    names = coefficients | sds | {each.name: each.components for each in parameters.correlations}
    return {name.removesuffix(CENTRED): meaning for name, meaning in names.items()}


def _effects(parameters: Parameters) -> dict[str, Any]:
    return {
        f"r_{term.number}": {
            "group": term.components[0].grouping.name,
            "components": [each.name for each in term.components],
        }
        for term in random_terms(parameters)
    }


def _description(spec: Spec) -> dict[str, Any]:
    design = spec.design
    shown = ("dpar", "coef", "prior", "scale", "reason", "joint", "coding")
    return {
        "pystanslab": metadata.version("pystanslab"),
        "formula": design.formula.text,
        "family": design.family.name,
        "link": design.link.name,
        "rows": len(design.frame.rows),
        "rows_dropped": design.frame.dropped,
        "groups": {each.name: each.labels for each in by_grouping(design.components)},
        "priors": [{key: asdict(row)[key] for key in shown} for row in prior_rows(spec)],
    }


def _json(content: dict[str, Any], indent: int | None = None) -> str:
    return json.dumps(content, indent=indent, default=lambda x: np.asarray(x).tolist()) + "\n"
