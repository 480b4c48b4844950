"""CmdStan through cmdstanpy, with a cache of executables keyed by source."""

import functools
import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import cmdstanpy
import filelock
import numpy as np
import platformdirs
import psutil

from pystanslab.arrays import Floats
from pystanslab.engines.engine import (
    SAMPLER_COLUMNS,
    Nuts,
    NutsRun,
    NutsState,
    Optimiser,
)
from pystanslab.errors import EngineError
from pystanslab.program.fragments import Program
from pystanslab.progress import SILENT, Progress
from pystanslab.threads import Shared

WARMUP = 400
LBFGS_ITERATIONS = 200
ALL_FIGURES = 18
_SILENCE = Shared(cmdstanpy.disable_logging)

_HOW_TO_INSTALL = (
    "engine='cmdstan' needs CmdStan, and none was found. Install it with "
    "'conda install -c conda-forge cmdstan' and activate that environment, or with "
    "'python -m cmdstanpy.install_cmdstan'; or set CMDSTAN to its folder. "
    "engine='embedded' needs no installation."
)


def is_installed() -> bool:
    try:
        cmdstanpy.cmdstan_path()
    except ValueError:
        return False
    return True


class CmdStan:
    name = "cmdstan"

    def __init__(self) -> None:
        if not is_installed():
            raise EngineError(_HOW_TO_INSTALL)

    def nuts(self, program: Program, progress: Progress) -> Nuts:
        return functools.partial(_run, executable(program.code, progress), program)

    def optimiser(self, program: Program, progress: Progress) -> Optimiser:
        return functools.partial(_optimise, executable(program.code, progress), program)


@contextmanager
def _running(task: str) -> Iterator[str]:
    """A scratch folder, since cmdstanpy's own files pile up; and silence from its logger."""
    try:
        with _SILENCE, tempfile.TemporaryDirectory() as folder:
            yield folder
    except (RuntimeError, ValueError, OSError) as error:
        raise EngineError(f"CmdStan failed to {task}: {str(error)[-2000:]}") from error


def executable(code: str, progress: Progress = SILENT) -> cmdstanpy.CmdStanModel:
    home = Path(cmdstanpy.cmdstan_path())
    key = hashlib.sha256(f"{home}\n{cmdstanpy.cmdstan_version()}\n{code}".encode()).hexdigest()[:24]
    cache = Path(os.environ.get("PYSTANSLAB_CACHE") or platformdirs.user_cache_dir("pystanslab"))
    target = cache / f"model_{key}{cmdstanpy.utils.EXTENSION}"
    with _running(f"build a program in {cache} (PYSTANSLAB_CACHE names another folder)"):
        cache.mkdir(parents=True, exist_ok=True)
        if not _is_whole(target):
            progress.stage("compiling with CmdStan, once for this kind of model", now=True)
            with filelock.FileLock(cache / f"model_{key}.lock"):
                if not _is_whole(target):
                    _compile(code, target, home)
                    target.with_suffix(".sha256").write_bytes(_digest(target))
        return cmdstanpy.CmdStanModel(exe_file=target)


def _digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).hexdigest().encode()


def _is_whole(target: Path) -> bool:
    record = target.with_suffix(".sha256")
    return os.access(target, os.X_OK) and record.exists() and record.read_bytes() == _digest(target)


def _compile(code: str, target: Path, home: Path) -> None:
    # conda's CmdStan links only with conda's compiler, which is unset until it is activated.
    compiler = next(home.parent.glob("*-conda-*-c++"), None)
    options = {"CXX": str(compiler)} if compiler else None
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        source = Path(folder, target.stem + ".stan")
        source.write_text(code, encoding="utf-8")
        try:
            Path(cmdstanpy.compile_stan_file(source, cpp_options=options)).replace(target)
        except KeyboardInterrupt:
            _stop_processes_in(folder)
            raise


def _stop_processes_in(folder: str) -> None:
    """cmdstanpy leaves make running."""
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if any(folder in word for word in child.cmdline()):
                family = [child, *child.children(recursive=True)]
                for each in family:
                    with suppress(psutil.Error):
                        each.kill()
                psutil.wait_procs(family, timeout=2)


def _run(
    model: cmdstanpy.CmdStanModel, program: Program, state: NutsState, draws: int, seed: int
) -> NutsRun:
    warm = state.step_size is not None
    with _running("sample") as folder:
        fit = model.sample(
            data=program.data,
            chains=len(state.points),
            seed=seed,
            inits=[program.named(point) for point in state.points],
            iter_warmup=0 if warm else WARMUP,
            iter_sampling=draws,
            adapt_engaged=not warm,
            adapt_delta=None if warm else state.target_acceptance,
            metric=state.metric,
            inv_metric=state.inverse_metrics,
            step_size=state.step_size,
            sig_figs=ALL_FIGURES,
            output_dir=folder,
            show_progress=False,
        )
        table = fit.draws().transpose(1, 0, 2)
        stats = {
            name: table[:, :, fit.column_names.index(c)] for name, c in SAMPLER_COLUMNS.items()
        }
        metrics = state.inverse_metrics if warm else list(np.asarray(fit.inv_metric))
    first = len(SAMPLER_COLUMNS)
    return NutsRun(table[:, :, first : first + program.dimension], stats, metrics)


def _optimise(model: cmdstanpy.CmdStanModel, program: Program, start: Floats) -> Floats:
    with _running("optimise") as folder:
        fit = model.optimize(
            data=program.data,
            inits=program.named(start),
            seed=1,
            iter=LBFGS_ITERATIONS,
            require_converged=False,
            sig_figs=ALL_FIGURES,
            output_dir=folder,
        )
        names = [parameter.name for parameter in program.parameters]
        return np.concatenate([np.ravel(fit.stan_variable(name)) for name in names])
