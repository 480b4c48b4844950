"""An exception from a signal handler, such as a timeout's, reaches the user as itself.

It can be of any type and arise on any line. So no `except` can tell it from a failure of Stan or of
a formula, and ctypes and cmdstanpy relabel or drop it on their own. It is noted at its source.
"""

import functools
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from types import FrameType

Handler = Callable[[int, FrameType | None], object]

_SIGNALS = tuple(signal.valid_signals())
_NOTHING = nullcontext()
_open_watches: list[object] = []


def heeding_signals() -> AbstractContextManager[None]:
    """However this block ends, it raises what a handler raised in it. Inside another it is free."""
    return _NOTHING if _open_watches else stopping_on_signals(lambda: None)


def stopping_on_signals(
    stop: Callable[[], None], *, hold_back: bool = False
) -> AbstractContextManager[None]:
    """Also calls `stop` at once. With `hold_back`, the exception waits for the block's end."""
    runs_handlers = threading.current_thread() is threading.main_thread()
    return _watch(stop, hold_back) if runs_handlers else _NOTHING


@contextmanager
def _watch(stop: Callable[[], None], hold_back: bool) -> Iterator[None]:
    raised: list[BaseException] = []
    is_open = True

    def relay(handler: Handler, number: int, frame: FrameType | None) -> None:
        try:
            handler(number, frame)
        except BaseException as error:
            if not is_open:  # someone kept this relay, and put it back later
                raise
            raised.append(error)
            stop()
            if not hold_back:
                raise

    handlers = {n: each for n in _SIGNALS if callable(each := signal.getsignal(n))}
    relays = {number: functools.partial(relay, each) for number, each in handlers.items()}
    try:
        _open_watches.append(relays)
        for number, each in relays.items():
            signal.signal(number, each)
        yield
    except BaseException as error:
        if not raised or error is raised[0]:
            raise
    finally:
        is_open = False
        _open_watches.pop()
        for number, each in relays.items():
            if signal.getsignal(number) is each:  # a handler may have installed another
                signal.signal(number, handlers[number])
    if raised:
        raise raised[0]
