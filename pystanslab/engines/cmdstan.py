"""CmdStan through cmdstanpy, with a cache of executables keyed by source."""

import functools
import hashlib
import os
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import cmdstanpy
import filelock
import numpy as np
import platformdirs
import psutil

from pystanslab.arrays import Floats
from pystanslab.codegen.fragments import Program
from pystanslab.engines.engine import (
    SAMPLER_COLUMNS,
    Nuts,
    NutsRun,
    NutsState,
    Optimiser,
)
from pystanslab.errors import EngineError
from pystanslab.runtime.progress import SILENT, Progress
from pystanslab.runtime.resources import usable_cores
from pystanslab.runtime.signals import heeding_signals
from pystanslab.runtime.threads import Shared

WARMUP = 400
LBFGS_ITERATIONS = 200
ALL_FIGURES = 18
_SILENCE = Shared(cmdstanpy.disable_logging)
_OLDEST_VERSION = (2, 37)  # cmdstanpy refuses an older one, but only after compiling with it

_HOW_TO_INSTALL = (
    "Install it with 'conda install -c conda-forge cmdstan' and activate that environment, or with "
    "'python -m cmdstanpy.install_cmdstan'; or set CMDSTAN to its folder. "
    "engine='embedded' needs no installation."
)


def _obstacle() -> str | None:
    """Why CmdStan cannot be used, if it cannot."""
    with heeding_signals(), _SILENCE:
        try:
            home = cmdstanpy.cmdstan_path()
        except (ValueError, OSError):
            return "none was found"
        try:
            version = cmdstanpy.cmdstan_version()
        except (ValueError, OSError):
            version = None
    if version is None:
        return f"the version of the one in {home} cannot be read"
    if version < _OLDEST_VERSION:
        return f"the one in {home} is version {version[0]}.{version[1]}"
    return None


def is_usable() -> bool:
    return _obstacle() is None


class CmdStan:
    name = "cmdstan"

    def __init__(self) -> None:
        if obstacle := _obstacle():
            oldest = ".".join(map(str, _OLDEST_VERSION))
            raise EngineError(
                f"engine='cmdstan' needs CmdStan {oldest} or later, and {obstacle}. "
                f"{_HOW_TO_INSTALL}"
            )

    def nuts(self, program: Program, progress: Progress) -> Nuts:
        return functools.partial(_run, executable(program.code, progress), program, progress)

    def optimiser(self, program: Program, progress: Progress) -> Optimiser:
        return functools.partial(_optimise, executable(program.code, progress), program, progress)


@contextmanager
def _running(task: str, progress: Progress) -> Iterator[None]:
    """With silence from cmdstanpy's logger."""
    with heeding_signals(), _SILENCE:
        try:
            yield
        except (RuntimeError, ValueError, OSError) as error:
            progress.tick(0)  # it did not fail if it was stopped
            raise EngineError(f"CmdStan failed to {task}: {str(error)[-2000:]}") from error


@contextmanager
def _scratch(progress: Progress, within: Path | None = None) -> Iterator[str]:
    """A folder, since cmdstanpy's own files pile up. Whatever runs in it ends with the run."""
    progress.tick(0)
    finished = threading.Event()

    def stop_when_cancelled() -> None:  # the thread that waits for CmdStan makes no ticks
        while not finished.wait(0.1):
            if progress.cancelled.is_set():
                _stop_processes_in(folder)

    with tempfile.TemporaryDirectory(dir=within) as folder:
        try:
            threading.Thread(target=stop_when_cancelled, daemon=True).start()
            yield folder
        except BaseException:
            _stop_processes_in(folder)
            raise
        finally:
            finished.set()


def executable(code: str, progress: Progress = SILENT) -> cmdstanpy.CmdStanModel:
    home = Path(cmdstanpy.cmdstan_path())
    key = hashlib.sha256(f"{home}\n{cmdstanpy.cmdstan_version()}\n{code}".encode()).hexdigest()[:24]
    cache = Path(os.environ.get("PYSTANSLAB_CACHE") or platformdirs.user_cache_dir("pystanslab"))
    target = cache / f"model_{key}{cmdstanpy.utils.EXTENSION}"
    with _running(f"build a program in {cache} (PYSTANSLAB_CACHE names another folder)", progress):
        cache.mkdir(parents=True, exist_ok=True)
        if not _is_whole(target):
            progress.stage("compiling with CmdStan, once for this kind of model", now=True)
            with filelock.FileLock(cache / f"model_{key}.lock"):
                if not _is_whole(target):
                    with _scratch(progress, cache) as folder:
                        _compile(code, Path(folder, target.stem + ".stan"), home).replace(target)
                    target.with_suffix(".sha256").write_bytes(_digest(target))
        return cmdstanpy.CmdStanModel(exe_file=target)


def _digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).hexdigest().encode()


def _is_whole(target: Path) -> bool:
    record = target.with_suffix(".sha256")
    return os.access(target, os.X_OK) and record.exists() and record.read_bytes() == _digest(target)


def _compile(code: str, source: Path, home: Path) -> Path:
    # conda's CmdStan links only with conda's compiler, which is unset until it is activated.
    compiler = next(home.parent.glob("*-conda-*-c++"), None)
    options = {"CXX": str(compiler)} if compiler else None
    source.write_text(code, encoding="utf-8")
    return Path(cmdstanpy.compile_stan_file(source, cpp_options=options))


def _stop_processes_in(folder: str) -> None:
    """cmdstanpy leaves make and the chains running."""
    while doomed := _processes_in(folder):
        for each in doomed:
            with suppress(psutil.Error):
                each.kill()
        time.sleep(0.1)  # for them to end, and for any chain that was waiting to begin


def _processes_in(folder: str) -> list[psutil.Process]:
    found = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if any(folder in word for word in child.cmdline()):
                found += [child, *child.children(recursive=True)]
    return found


def _run(
    model: cmdstanpy.CmdStanModel,
    program: Program,
    progress: Progress,
    state: NutsState,
    draws: int,
    seed: int,
) -> NutsRun:
    warm = state.step_size is not None
    with _running("sample", progress), _scratch(progress) as folder:
        fit = model.sample(
            data=program.data,
            chains=len(state.points),
            parallel_chains=min(len(state.points), usable_cores()),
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


def _optimise(
    model: cmdstanpy.CmdStanModel, program: Program, progress: Progress, start: Floats
) -> Floats:
    with _running("optimise", progress), _scratch(progress) as folder:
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
