"""A program's log density and outputs, through bridgestan."""

import ctypes
import functools
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import stanli

from pystanslab.arrays import Floats
from pystanslab.codegen.fragments import Program
from pystanslab.engines.engine import raise_if_out_of_memory, stan_errors
from pystanslab.errors import EngineError
from pystanslab.runtime.progress import SILENT, Progress
from pystanslab.runtime.signals import heeding_signals
from pystanslab.runtime.threads import Shared


@functools.lru_cache(maxsize=64)
def translate(code: str) -> str:
    return stanli.stan_to_mir(code)


@contextmanager
def _without_dll_search() -> Iterator[None]:
    """On Windows bridgestan downloads its sources to find DLLs, which stanli's library never needs.

    The search is put back, for the user's own BridgeStan models.
    """
    from bridgestan import model

    search, model.windows_dll_path_setup = model.windows_dll_path_setup, lambda: None
    try:
        yield
    finally:
        model.windows_dll_path_setup = search


_NO_DOWNLOAD = Shared(_without_dll_search)


class Density:
    """Holds a native handle: keep it to one thread, and never store it in a result."""

    def __init__(self, program: Program, progress: Progress = SILENT) -> None:
        self.dimension = program.dimension
        self._progress = progress
        with stan_errors("Stan could not build the program"), _NO_DOWNLOAD:
            self._model = stanli.bridgestan_model(mir=translate(program.code), data=program.data)

    def value(self, point: Floats) -> float:
        return float(self.values(point[None])[0])

    def values(self, points: Floats) -> Floats:
        """At a bad point Stan raises, or gives NaN or an infinity; all become -inf."""
        values, log_density = np.full(len(points), -math.inf), self._model.log_density
        # bridgestan takes a ctypes array in half the time that it takes to check NumPy's.
        rows = ctypes.c_double * self.dimension * len(points)
        with heeding_signals():
            for index, row in enumerate(rows.from_buffer_copy(points.astype(float).tobytes())):
                self._progress.tick()
                try:
                    values[index] = log_density(row)
                except RuntimeError as error:
                    raise_if_out_of_memory(error)
        return np.where(np.isfinite(values), values, -math.inf)

    def value_and_gradient(self, point: Floats) -> tuple[float, Floats]:
        self._progress.tick()
        with heeding_signals():
            try:
                value, gradient = self._model.log_density_gradient(np.ascontiguousarray(point))
            except RuntimeError as error:
                raise_if_out_of_memory(error)
                return -math.inf, np.zeros_like(point)
        if math.isfinite(value) and np.isfinite(gradient).all():
            return value, gradient
        return -math.inf, np.zeros_like(point)

    def outputs(
        self, points: Iterable[Floats], names: list[str], seed: int = 1
    ) -> dict[str, Floats]:
        """Transformed parameters and generated quantities, each as point by element."""
        chosen = {name: self._places.get(name, slice(0)) for name in names}
        found: dict[str, list[Floats]] = {name: [] for name in names}
        rng = self._model.new_rng(seed)
        with stan_errors(f"Stan could not compute {', '.join(names)}"):
            for point in points:
                self._progress.tick()
                row = self._model.param_constrain(
                    np.ascontiguousarray(point), include_tp=True, include_gq=True, rng=rng
                )
                for name, at in chosen.items():
                    found[name].append(row[at].copy())
        return {name: np.array(rows) for name, rows in found.items()}

    @functools.cached_property
    def _places(self) -> dict[str, slice]:
        columns = self._model.param_names(include_tp=True, include_gq=True)
        sizes = Counter(column.replace("[", ".").partition(".")[0] for column in columns)
        ends = itertools.accumulate(sizes.values())
        return {name: slice(end - sizes[name], end) for name, end in zip(sizes, ends, strict=True)}

    def check_gradient(self, point: Floats, moving: int | None = None) -> None:
        """The embedded engine can give a right value with a wrong gradient.

        `moving` limits the check to the first coordinates.
        """
        value = self.value(point)
        if not math.isfinite(value):
            return
        direction = np.cos(np.arange(len(point))) * (np.arange(len(point)) < (moving or len(point)))
        same_value, gradient = self.value_and_gradient(point)
        size = float(np.abs(gradient) @ np.abs(direction)) + 1
        for step in (1e-4, 1e-6, 1e-2):
            rise = self.value(point + step * direction) - self.value(point - step * direction)
            error = abs(rise / (2 * step) - gradient @ direction)
            if math.isfinite(same_value) and error <= 1e-3 * size + 1e-13 * abs(value) / step:
                return
        raise EngineError(
            "Stan's gradient disagrees with differences of its log density, so no result can be "
            "trusted. Check that any offset is on the link scale, as in offset(log(time)). If it "
            "is, please report this, with model.stan_code()."
        )
