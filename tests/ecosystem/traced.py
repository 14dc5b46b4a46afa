"""A script that uses all of the Python package."""

import asyncio
import contextlib
import os
import threading
from numbers import Integral

import telemark


@telemark.span("test")
def plain(n):
    return n + 1


@telemark.span("test")
def numbers():
    yield from range(2)


@telemark.span("test", "fetch")
async def fetch(n):
    await asyncio.sleep(0.01)
    with telemark.span("test", "parse", n=n):
        await asyncio.sleep(0.01)


async def serve():
    with telemark.span("test", "serve"):
        await asyncio.gather(fetch(1), fetch(2))


@Integral.register
class Key:
    """A number that is no int, as numpy's are: tmk_flow_key("job-1")."""

    def __int__(self):
        return 17492799539651343606


def consume():
    telemark.set_thread_name("consumer")
    with telemark.span("test", "consume") as span:
        span.flow_end(Key())


assert plain(0) == 1  # Before init: not recorded.
telemark.init()
telemark.init()
with telemark.span("test", "main", name="é\0\udcff", big=2**64 - 1, huge=2**70) as main:
    main.measure()
    main.set(ratio=0.5, yes=True, minus=-3, nothing=None)
    main.flow_begin("job-1")
    for number in numbers():
        assert plain(number) == number + 1
    with contextlib.suppress(KeyError), telemark.span("test", "fails"):
        raise KeyError
    asyncio.run(serve())
thread = threading.Thread(target=consume)
thread.start()
thread.join()
if os.fork() == 0:
    telemark.instant("test", "forked", pid=os.getpid())
    os._exit(not telemark.flush(60))
assert os.wait()[1] == 0
telemark.counter("test.whole", 2**62 + 1)
telemark.counter("test.real", 0.25)
assert telemark.flush(60) and telemark.dropped() == 0
