"""Starting and stopping, and what is recorded at one instant. Before `init`, none does anything."""

import ctypes
import errno
import numbers
import os
import sys

from telemark import _library
from telemark._library import encode


def init(
    *,
    name: str | None = None,
    categories: str | None = None,
    buffer_kb: int = 0,
    socket: str | os.PathLike[str] | None = None,
    library: str | os.PathLike[str] = "libtelemark.so.0",
) -> None:
    """Starts recording to this host's agent. An absent agent is no failure, nor is a second call.

    `name` is the process's, by default the script's. `categories` are rules such as "-*,db".
    Raises OSError if the library cannot be loaded or started.
    """
    script = os.path.basename(sys.argv[0]) if sys.argv else ""
    name = name or (script if script[:1] not in ("", "-") else None)
    args = _library.InitArgs(
        size=ctypes.sizeof(_library.InitArgs),
        backends=_library.BACKEND_SYSTEM,
        shmem_size_hint_kb=buffer_kb,
        socket_path=None if socket is None else os.fsencode(socket),
        categories=None if categories is None else encode(categories),
        process_name=None if name is None else encode(name),
    )
    loaded = _library.load(os.fspath(library))
    failure = loaded.tmk_init(ctypes.byref(args))
    if failure not in (0, -errno.EALREADY):
        why = loaded.tmk_strerror(failure).decode(errors="replace")
        raise OSError(-failure, f"cannot start libtelemark: {why}")


def shutdown() -> None:
    """Stops recording. A program need not call it: the agent reads the rest after an exit."""
    if _library.waiting is not None:
        _library.waiting.tmk_shutdown()


def flush(timeout: float = 5.0) -> bool:
    """Waits until the agent has all that was recorded. False if that takes `timeout` seconds."""
    milliseconds = int(min(max(timeout * 1000, 0), 2**32 - 1))
    return _library.waiting is None or bool(_library.waiting.tmk_flush(milliseconds) == 0)


def dropped() -> int:
    """How many records have found no room since `init`."""
    return int(_library.quick.tmk_dropped(_library.BACKEND_SYSTEM)) if _library.quick else 0


def instant(category: str, name: str, /, **arguments: object) -> None:
    """Records a row of `events`, whose class is `category`."""
    if _library.quick is not None:
        packed = _library.pack(arguments)
        _library.quick.tmk_instant(encode(category), encode(name), packed, len(packed))


def counter(name: str, value: float) -> None:
    """Records a gauge named "space.stream", whose tile is the pid."""
    if _library.quick is None:
        return
    if isinstance(value, numbers.Integral) and -(2**63) <= int(value) < 2**63:
        _library.quick.tmk_counter_int(encode(name), int(value))
    else:
        _library.quick.tmk_counter_double(encode(name), float(value))


def trigger(reason: str) -> None:
    """Asks for a capture of the seconds around now. The agent's rules decide what comes of it."""
    if _library.quick is not None:
        _library.quick.tmk_trigger(encode(reason))


def set_thread_name(name: str) -> None:
    """Names this thread on the timeline."""
    if _library.quick is not None:
        _library.quick.tmk_set_thread_name(encode(name))
