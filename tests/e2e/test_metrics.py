"""/metrics. tests/ecosystem has Prometheus itself read it."""

import gzip
import re
import signal

import pytest

from puppet import settle, start_agent, start_puppet
from secured import Access
from support import wait_for
from test_http import curl

QUICK = ["--interval", "100ms", "--publish-interval", "100ms"]


@pytest.fixture
def collector(fleet):
    return fleet.collector(http="127.0.0.1:0")


def scrape(collector, filters=""):
    answer = curl(collector, "/metrics" + filters, "--globoff")
    assert (answer.status, answer.exit_status) == (200, 0)
    assert answer.headers["content-type"].startswith("text/plain; version=0.0.4")
    lines = [line for line in answer.body.decode().split("\n")[:-1] if not line.startswith("#")]
    values = {series: float(value) for series, value in (line.rsplit(" ", 1) for line in lines)}
    assert len(values) == len(lines)
    return values


def names(values):
    return {series.split("{")[0] for series in values}


def test_an_empty_store_has_no_series(collector):
    assert scrape(collector) == {}


def test_values_are_the_latest_in_prometheus_units_and_a_lost_tile_goes(fleet, collector):
    stat = fleet.folder / "root/proc/stat"
    stat.parent.mkdir(parents=True)
    stat.write_text("cpu 0 0 0 0\ncpu0 150 0 0 7\ncpu1 250 0 0 9\n")
    flags = ["--root", stat.parents[1], "--sources", "cpu", "--labels", "Rack-Id=7"]
    fleet.agent(collector, 'a"\\b', *flags, *QUICK)
    user = 'telemark_cpu_user_seconds_total{host="a\\"\\\\b",cpu="%d"}'
    wait_for(lambda: scrape(collector).get(user % 1) == 2.5)
    assert scrape(collector)[user % 0] == 1.5
    text = gzip.decompress(curl(collector, "/metrics", "-HAccept-Encoding: gzip").body).decode()
    assert "# TYPE telemark_cpu_user_seconds_total counter\n" in text
    assert "# HELP telemark_cpu_user_seconds_total cpu.user: " in text
    assert re.search(r'^telemark_host_info\{.*label_rack_id="7"\} 1$', text, re.MULTILINE)

    with open(stat, "r+") as file:
        file.write("cpu 0 0 0 0\ncpu0 151 0 0 7\n".ljust(50, "\n"))
    wait_for(lambda: scrape(collector)[user % 0] == 1.51)
    assert user % 1 not in scrape(collector)


def test_filters_choose_and_a_silent_host_keeps_only_its_mark(fleet, collector):
    flags = ["--sources", "cpu,memory", *QUICK]
    agents = {host: fleet.agent(collector, host, *flags) for host in ("web-1", "web-2", "db-1")}
    total = 'telemark_memory_total_bytes{host="%s"}'
    wait_for(lambda: all(total % host in scrape(collector) for host in agents))

    chosen = scrape(collector, "?host=web-*&counters=memory.total,memory.free&counters=mem")
    assert names(chosen) == {
        f"telemark_{name}"
        for name in ("host_up", "host_info", "memory_total_bytes", "memory_free_bytes")
    }
    assert len(chosen) == 8
    assert scrape(collector, "?counters=cpu").keys() == scrape(collector, "?counters=cpu.*").keys()
    assert curl(collector, "/metrics?hosts=web-1").failure == (400, "invalid_argument")

    agents["web-1"].send_signal(signal.SIGSTOP)
    agents["web-2"].stop()
    wait_for(lambda: scrape(collector, "?host=web-*") == {'telemark_host_up{host="web-1"}': 0})
    agents["web-1"].send_signal(signal.SIGCONT)
    wait_for(lambda: total % "web-1" in scrape(collector))


def test_programs_counters_get_valid_names_that_differ(fleet, collector):
    agent = start_agent(fleet, collector)
    first, second = start_puppet(fleet, agent.socket), start_puppet(fleet, agent.socket)
    first.do("counter", "job.queueDepth", 1)
    settle(collector, first)
    for name, value in [("job.queue-depth", 2), ("job.count", 3), ("é", 4), ("host.up", 0.5)]:
        first.do("counter", name, value)
    second.do("counter", "job.queueDepth", 6)
    settle(collector, first, second)

    found = {
        (re.sub(r"_[0-9a-f]{8}$", "_HASH", name), int(pid)): value
        for series, value in scrape(collector).items()
        for name, pid in re.findall(r'^telemark_(\w+)\{host="host-1",pid="(\d+)"\}$', series)
    }
    assert found == {
        ("job_queue_depth", first.pid): 1,
        ("job_queue_depth_HASH", first.pid): 2,
        ("job_count_value", first.pid): 3,
        ("unnamed", first.pid): 4,
        ("host_up_HASH", first.pid): 0.5,
        ("job_queue_depth", second.pid): 6,
    }


def test_a_secured_collector_wants_a_readers_token(fleet):
    access = Access(fleet)
    collector = access.collector(http="127.0.0.1:0")
    for name, status in [("reader", 200), ("agent", 403)]:
        header = f"Authorization: Bearer {access.token(name)}"
        assert curl(collector, "/metrics", "-H", header).status == status
    assert curl(collector, "/metrics").status == 401
