"""Many independent tasks on the user's executor, with one failure losing nothing else."""

from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass
from typing import TypeVar

from pystanslab.errors import OptionError, PystanslabError
from pystanslab.runtime.progress import Progress

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_MOST_PENDING = 1024  # keeps memory flat, however many tasks a generator yields


@dataclass(frozen=True)
class Failure:
    message: str


def require_executor(executor: object) -> None:
    if executor is not None and not isinstance(executor, Executor):
        raise OptionError(
            f"executor must be a concurrent.futures.Executor, not {type(executor).__name__}. "
            "From a Dask client, pass client.get_executor()."
        )


def run_tasks(
    task: Callable[[_Item], _Result],
    items: Iterable[_Item],
    executor: Executor | None,
    progress: Progress,
) -> list[_Result | Failure]:
    """In the order of the items."""
    results: dict[int, _Result | Failure] = {}
    pending: dict[Future[_Result], int] = {}

    def collect(until: int) -> None:
        while len(pending) > until:
            for future in wait(pending, return_when=FIRST_COMPLETED).done:
                results[pending.pop(future)] = _outcome(future.result)
                progress.tick()

    try:
        for index, item in enumerate(items):
            if executor is None:
                results[index] = _outcome(task, item)
                progress.tick()
            elif isinstance(sent := _outcome(executor.submit, task, item), Failure):
                results[index] = sent
                progress.tick()
            else:
                pending[sent] = index
                collect(until=_MOST_PENDING)
        collect(until=0)
        return [results[index] for index in sorted(results)]
    finally:
        for future in pending:
            future.cancel()


def _outcome(call: Callable[..., _Result], *arguments: object) -> _Result | Failure:
    try:
        return call(*arguments)
    except Exception as error:
        kind = "" if isinstance(error, PystanslabError) else f"{type(error).__name__}: "
        return Failure(f"{kind}{error}")
