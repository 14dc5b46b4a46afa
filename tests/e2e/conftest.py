"""The fixtures of the tests that drive whole programs. support.py has what they give."""

import tempfile
from pathlib import Path

import pytest

from puppet import start_agent, start_puppet
from support import Fleet
from wire import Connection


@pytest.fixture
def fleet():
    """Starts collectors and agents in a folder of the test's own, and stops them afterwards."""
    # Not tmp_path, which can be too long for a socket's name.
    with tempfile.TemporaryDirectory(prefix="tmk-") as folder:
        started = Fleet(Path(folder))
        yield started
        started.close()


@pytest.fixture
def collector(fleet):
    """A collector with an empty store, on a free port."""
    return fleet.collector()


@pytest.fixture
def connect():
    """Opens bare connections to a collector, and closes them afterwards."""
    opened = []

    def to(collector):
        opened.append(Connection(collector.url))
        return opened[-1]

    yield to
    for connection in opened:
        connection.close()


@pytest.fixture
def agent(fleet, collector):
    """An agent that listens for programs, and reads nothing else."""
    return start_agent(fleet, collector)


@pytest.fixture
def puppet(fleet, agent):
    """A program that records to that agent."""
    return start_puppet(fleet, agent.socket)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    """Shows the processes' logs with a failure."""
    report = (yield).get_result()
    started = getattr(item, "funcargs", {}).get("fleet")
    if report.failed and call.when != "teardown" and started is not None:
        report.sections.append(("logs", started.logs()))
