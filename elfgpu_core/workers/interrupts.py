"""Keeps Ctrl-C out of the moments in which a process or thread is being started."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def interrupts_deferred() -> Iterator[None]:
    """Signals that would raise an exception arrive after the block.

    An exception within it is lost in a hook of `fork`, or leaves a pool that can't be shut down.
    """
    import signal

    received: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()  # no other handles signals
    try:
        with ExitStack() as handlers:
            for name in ("SIGINT", "SIGTERM", "SIGHUP") if is_main else ():
                number = getattr(signal, name, None)
                if number and callable(handler := signal.getsignal(number)):
                    handlers.callback(signal.signal, number, handler)
                    signal.signal(number, lambda number, _: received.append(number))
            yield
    finally:
        for number in received:
            signal.raise_signal(number)
