"""The process behind `Demangler`. It runs as a script, and dies at its caps."""

import faulthandler
import marshal
import signal
import sys
from collections.abc import Callable

_SECONDS_A_BATCH = 2
_MOST_MEMORY = 256 << 20
_LONGEST_ANSWER = 1 << 20


def _demangled(demangle: Callable[[str], str | None], name: str) -> str:
    try:
        answer = demangle(name) or name
    except ValueError:
        return name
    if len(answer) > _LONGEST_ANSWER:
        raise MemoryError
    return answer


def _cap_resources() -> None:
    try:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY, _MOST_MEMORY))
    except (ImportError, ValueError, OSError):
        pass  # the time limit still holds


def _die_after(seconds: int) -> None:
    """0 calls it off. Neither way needs the GIL, which the demangler holds."""
    if hasattr(signal, "alarm"):
        signal.alarm(seconds)
    elif seconds:  # the slower way, since it starts a thread each time
        faulthandler.dump_traceback_later(seconds, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()


def serve(library_folder: str) -> None:
    sys.path.append(library_folder)
    from pycxxfilt import demangle

    _cap_resources()
    if hasattr(signal, "alarm"):  # the parent's ignoring or blocking it would be inherited
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    while True:
        names = marshal.loads(marshal.load(sys.stdin.buffer))
        _die_after(_SECONDS_A_BATCH)
        answers = [_demangled(demangle, name) for name in names]
        _die_after(0)
        marshal.dump(marshal.dumps(answers), sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve(sys.argv[1])
