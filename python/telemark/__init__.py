"""Records spans, events and counters for Telemark, and queries its collector.

    import telemark

    telemark.init()
    with telemark.span("db", "commit", rows=12):
        ...
    rows = telemark.query("SELECT name, dur FROM spans WHERE category = ?", "db")

The manual is docs/python.md.
"""

from telemark._query import QueryError, QueryWarning, Value, query
from telemark._recording import (
    counter,
    dropped,
    flush,
    init,
    instant,
    set_thread_name,
    shutdown,
    trigger,
)
from telemark._spans import Span, async_span, span

__all__ = [
    "QueryError",
    "QueryWarning",
    "Span",
    "Value",
    "async_span",
    "counter",
    "dropped",
    "flush",
    "init",
    "instant",
    "query",
    "set_thread_name",
    "shutdown",
    "span",
    "trigger",
]
