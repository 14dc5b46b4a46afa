"""libtelemark's types and functions, as sdk/include/telemark.h declares them."""

import ctypes
import numbers
from collections.abc import Mapping
from ctypes import c_char_p, c_double, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

BACKEND_SYSTEM = 2
ROLE_BEGIN, ROLE_STEP, ROLE_END = range(3)
_INT, _UINT, _DOUBLE, _BOOL, _STRING = range(5)

AsyncSpan = c_uint64 * 64


class InitArgs(ctypes.Structure):
    _fields_ = (
        ("size", c_uint32),
        ("backends", c_uint32),
        ("shmem_size_hint_kb", c_uint32),
        ("reserved", c_uint32),
        ("socket_path", c_char_p),
        ("categories", c_char_p),
        ("process_name", c_char_p),
    )


class _Value(ctypes.Union):
    _fields_ = (("int", c_int64), ("uint", c_uint64), ("real", c_double), ("text", c_char_p))


class _Arg(ctypes.Structure):
    _anonymous_ = ("value",)
    _fields_ = (("key", c_char_p), ("type", c_uint32), ("value", _Value))


# Each function's result, and then its parameters.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "tmk_init": (c_int, c_void_p),
    "tmk_shutdown": (None,),
    "tmk_strerror": (c_char_p, c_int),
    "tmk_flush": (c_int, c_uint32),
    "tmk_dropped": (c_uint64, c_uint32),
    "tmk_span_begin": (c_int64, c_char_p, c_char_p),
    "tmk_span_end": (None, c_int64),
    "tmk_span_add_args": (None, c_int64, c_void_p, c_size_t),
    "tmk_span_measure": (c_uint32, c_int64, c_uint32),
    "tmk_async_begin_in": (c_int64, c_void_p, c_int64, c_char_p, c_char_p),
    "tmk_async_end": (None, c_void_p, c_void_p, c_size_t),
    "tmk_flow": (None, c_int64, c_uint32, c_uint64),
    "tmk_flow_key": (c_uint64, c_char_p),
    "tmk_instant": (c_int64, c_char_p, c_char_p, c_void_p, c_size_t),
    "tmk_trigger": (c_int64, c_char_p),
    "tmk_counter_int": (None, c_char_p, c_int64),
    "tmk_counter_double": (None, c_char_p, c_double),
    "tmk_set_thread_name": (None, c_char_p),
}

# Calls that record are short, so they keep the interpreter's lock. Those that wait let go of it.
quick: ctypes.CDLL | None = None
waiting: ctypes.CDLL | None = None


def load(path: str) -> ctypes.CDLL:
    global quick, waiting
    if waiting is None:
        try:
            libraries = ctypes.PyDLL(path), ctypes.CDLL(path)
        except OSError as error:
            raise OSError(
                f"{error}; install libtelemark0, or name its folder in LD_LIBRARY_PATH"
            ) from None
        for library in libraries:
            for name, (result, *parameters) in _SIGNATURES.items():
                function = getattr(library, name)
                function.restype, function.argtypes = result, parameters
        quick, waiting = libraries
    return waiting


def encode(text: object) -> bytes:
    return str(text).encode("utf-8", "backslashreplace").replace(b"\0", b"\\0")


def pack(arguments: Mapping[str, object]) -> ctypes.Array[_Arg]:
    packed = (_Arg * len(arguments))()
    for arg, (key, value) in zip(packed, arguments.items(), strict=True):
        arg.key = encode(key)
        if isinstance(value, bool):
            arg.type, arg.int = _BOOL, value
        elif isinstance(value, numbers.Integral) and -(2**63) <= int(value) < 2**64:
            arg.type, arg.uint = (_INT if int(value) < 2**63 else _UINT), int(value)
        elif isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral):
            arg.type, arg.real = _DOUBLE, float(value)
        else:
            arg.type, arg.text = _STRING, encode(value)
    return packed
