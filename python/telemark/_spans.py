"""Spans, as context managers and decorators."""

import functools
import inspect
import numbers
import sys
from collections.abc import Callable, Generator
from contextvars import ContextVar
from types import TracebackType
from typing import Any, TypeVar, cast

from telemark import _library
from telemark._library import encode

Function = TypeVar("Function", bound=Callable[..., Any])

_MEASURE_ALL = 0x7F

# The innermost span of this task or thread, and whether it is an async one.
_current: ContextVar[tuple[int, bool]] = ContextVar("telemark_span", default=(0, False))


def _in_event_loop() -> bool:
    asyncio = sys.modules.get("asyncio")
    return asyncio is not None and asyncio._get_running_loop() is not None


class Span:
    """One span, from `span` or `async_span`. As a decorator, it is the pattern of many."""

    __slots__ = ("_arguments", "_category", "_name", "_outer", "_overlaps", "_state", "id")

    def __init__(
        self, category: str, name: str | None, arguments: dict[str, object], overlaps: bool
    ) -> None:
        self._category, self._name, self._overlaps = category, name, overlaps
        self._arguments = arguments
        self._state: object = None
        self._outer = (0, False)
        self.id = 0
        """Its id in `spans` while it is open, or 0 if it is not being recorded."""

    def __enter__(self) -> "Span":
        library = _library.quick
        if library is None:
            return self
        category = encode(self._category)
        name = category if self._name is None else encode(self._name)
        self._outer = parent, parent_overlaps = _current.get()
        if self._overlaps or parent_overlaps or _in_event_loop():
            self._state = _library.AsyncSpan()
            self.id = library.tmk_async_begin_in(self._state, parent, category, name)
        else:
            self.id = library.tmk_span_begin(category, name)
        if self.id != 0:
            _current.set((self.id, self._state is not None))
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        library = _library.quick
        if library is None or self.id == 0:
            return
        if _current.get()[0] == self.id:
            _current.set(self._outer)
        if kind is not None and kind is not GeneratorExit:
            self.set(error=kind.__name__)
        packed = _library.pack(self._arguments) if self._arguments else None
        if self._state is not None:
            library.tmk_async_end(self._state, packed, len(self._arguments))
        else:
            if packed is not None:
                library.tmk_span_add_args(self.id, packed, len(packed))
            library.tmk_span_end(self.id)
        self.id, self._state = 0, None

    def set(self, **arguments: object) -> None:
        """Adds arguments, or replaces them. They are recorded when the span ends."""
        self._arguments = self._arguments | arguments

    def measure(self) -> None:
        """Counts CPU time, faults, waits and more into the arguments, unless the span is async."""
        if _library.quick is not None:
            _library.quick.tmk_span_measure(self.id, _MEASURE_ALL)

    def flow_begin(self, key: int | str) -> None:
        """Starts a flow, which joins the spans that give its key, on any host."""
        self._flow(_library.ROLE_BEGIN, key)

    def flow_step(self, key: int | str) -> None:
        self._flow(_library.ROLE_STEP, key)

    def flow_end(self, key: int | str) -> None:
        self._flow(_library.ROLE_END, key)

    def _flow(self, role: int, key: int | str) -> None:
        library = _library.quick
        if library is not None:
            is_number = isinstance(key, numbers.Integral)  # Such as numpy's, which is no int.
            number = int(key) if is_number else library.tmk_flow_key(encode(key))
            library.tmk_flow(self.id, role, number)

    def __call__(self, function: Function) -> Function:
        name = self._name or getattr(function, "__qualname__", repr(function))

        def new(overlaps: bool = self._overlaps) -> Span:
            return Span(self._category, name, self._arguments, overlaps)

        def call(*args: Any, **kwargs: Any) -> Any:
            with new():
                return function(*args, **kwargs)

        async def call_coroutine(*args: Any, **kwargs: Any) -> Any:
            with new(overlaps=True):
                return await function(*args, **kwargs)

        def call_generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            with new(overlaps=True) as opened:
                _current.set(opened._outer)  # What its consumer does is no part of it.
                return (yield from function(*args, **kwargs))

        if inspect.isasyncgenfunction(function):
            raise TypeError(
                f"{name} is an async generator; put `with telemark.span(...)` inside it"
            )
        if inspect.iscoroutinefunction(function):
            return cast(Function, functools.wraps(function)(call_coroutine))
        if inspect.isgeneratorfunction(function):
            return cast(Function, functools.wraps(function)(call_generator))
        return cast(Function, functools.wraps(function)(call))


def _check(category: object) -> None:
    if not isinstance(category, str):
        raise TypeError('a span needs a category, as in @telemark.span("db")')


def span(category: str, name: str | None = None, /, **arguments: object) -> Span:
    """A span, for `with` or `@`. Without a name it has its function's, or else its category's.

    Under asyncio it is an async span, whose parent is the span that its task is in.
    """
    _check(category)
    return Span(category, name, arguments, overlaps=False)


def async_span(category: str, name: str | None = None, /, **arguments: object) -> Span:
    """Likewise, for one that may overlap its thread's others, as across a `yield`."""
    _check(category)
    return Span(category, name, arguments, overlaps=True)
