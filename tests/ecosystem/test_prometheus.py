"""Prometheus and VictoriaMetrics, scraping us and fed by us."""

import json
import re
import signal
import subprocess
import time
from urllib.parse import urlsplit

import pytest

from peers import PEERS, Prometheus, VictoriaMetrics, fetch
from puppet import settle, start_puppet
from support import ROOT, shared_file, wait_for
from test_forwarding import T0_US, add, drain, status

QUICK = ["--interval", "200ms", "--publish-interval", "200ms", "--intervals", "filesystems=1s"]
DASHBOARD = json.loads((ROOT / "packaging/grafana/fleet.json").read_text())
COMPARED = [
    ("cpu.idle", "telemark_cpu_idle_seconds_total", "cpu", 1e9),
    ("memory.free", "telemark_memory_free_bytes", None, 1),
    ("load.avg1", "telemark_load_avg1", None, 1),
    ("net.rx_bytes", "telemark_net_rx_bytes_total", "interface", 1),
]


def start_agents(fleet, collector):
    """This machine, and one whose tree has what a container may lack."""
    root = fleet.folder / "root"
    (root / "proc/pressure").mkdir(parents=True)
    (root / "proc/pressure/cpu").write_text("some avg10=0.00 avg60=0.00 avg300=0.00 total=5\n")
    (root / "proc/diskstats").write_text("8 0 sda 1 2 3 4 5 6 7 8 0 9 10\n")
    (root / "sys/block/sda").mkdir(parents=True)
    made_up = ["--root", root, "--sources", "pressure,disk"]
    return [
        fleet.agent(collector, "web-1", *QUICK),
        fleet.agent(collector, "web-2", *QUICK, *made_up),
    ]


def check_dashboard(peer):
    queries = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]
    assert len(queries) > 15
    for query in queries:
        query = query.replace("$host", ".+").replace("$__rate_interval", "1m")
        wait_for(lambda query=query: peer.query(query), f"data for {query}")
    variable = DASHBOARD["templating"]["list"][1]["query"]
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable).groups()
    assert {series["metric"][label] for series in peer.query(metric)} == {"web-1", "web-2"}


def test_promtool_accepts_every_source_and_odd_names(fleet):
    collector = fleet.collector("--stats-interval", "200ms", http="127.0.0.1:0")
    agent = fleet.agent(collector, 'web "1"', *QUICK, "--stats-interval", "200ms")
    agent.wait_for_log("publishing host")
    puppet = start_puppet(fleet, agent.socket)
    for name in ["queue.depthNow", "a.count", "a.total", "ü-1", b'x\xff\\"']:
        puppet.do("counter", name, 1)
    puppet.do("heap", "heap", 3, 1)
    settle(collector, puppet)
    wanted = [b"telemark_agent_", b"telemark_collector_", b"telemark_heap_used_bytes", b"_top_"]
    wait_for(lambda: all(name in fetch(collector.http + "/metrics") for name in wanted))
    promtool(fetch(collector.http + "/metrics"))


def promtool(text):
    command = [PEERS / "bin/promtool", "check", "metrics"]
    result = subprocess.run(command, input=text, capture_output=True, check=False)
    assert (result.returncode, result.stdout + result.stderr) == (0, b"")


def test_promtool_accepts_the_hardware_of_a_public_host_tree(fleet):
    archive = shared_file("data/hosts.tar.gz")
    subprocess.run(["tar", "-xf", archive, "-C", fleet.folder], check=True)
    collector = fleet.collector(http="127.0.0.1:0")
    fleet.agent(collector, "big", *QUICK, "--root", fleet.folder / "hosts/node-exporter")
    wanted = [b"infiniband", b"celsius", b"joules", b"edac"]
    wait_for(lambda: all(name in fetch(collector.http + "/metrics") for name in wanted))
    promtool(fetch(collector.http + "/metrics"))


def test_prometheus_scrapes_us_and_a_silent_host_goes_stale(fleet):
    collector = fleet.collector(http="127.0.0.1:0")
    agents = start_agents(fleet, collector)
    job = {
        "job_name": "telemark",
        "static_configs": [{"targets": [urlsplit(collector.http).netloc]}],
    }
    peer = Prometheus(fleet, {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]})
    check_dashboard(peer)
    total = 'telemark_memory_total_bytes{host="web-1"}'
    ours = collector.value(
        "SELECT value FROM samples WHERE name = 'memory.total' AND host = 'web-1'"
    )
    assert float(peer.query(total)[0]["value"][1]) == ours

    agents[0].send_signal(signal.SIGSTOP)
    wait_for(lambda: peer.query('telemark_host_up{host="web-1"} == 0'))
    assert peer.query(total) == []


def our_history(collector, counter, divisor):
    found = {}
    where = f"name = '{counter}' AND host = 'web-1'"
    for row in collector.query(f"SELECT ts, tile, value FROM samples WHERE {where} ORDER BY ts"):
        found.setdefault(row["tile"], []).append((row["ts"] // 10**6, row["value"] / divisor))
    return found


@pytest.mark.parametrize("kind", [Prometheus, VictoriaMetrics])
def test_remote_write_gives_our_values_across_outages_of_both_sides(fleet, kind):
    peer = kind(fleet)
    flags = ["--remote-write", f"{peer.url}/api/v1/write", "--forward-interval", "1s"]
    collector = fleet.collector(*flags)
    agents = start_agents(fleet, collector)
    status(collector, "sent > 0")

    peer.stop()
    assert "no answer from" in status(collector, "state = 'retrying'")["problem"]
    collector.kill()
    time.sleep(2)
    collector = fleet.collector(*flags, listen=collector.url)
    peer.start()
    collector.wait_for_rows("SELECT 1 FROM tmk_backlogs WHERE NOT open")
    settle(collector, agents=2)
    for agent in agents:
        agent.stop()
    counts = drain(collector)
    assert (counts["skipped"], counts["refused"], counts["held_hosts"]) == (0, 0, 0)

    for counter, metric, label, divisor in COMPARED:
        ours = our_history(collector, counter, divisor)
        theirs = {
            labels.get(label, ""): sorted(set(points))
            for labels, points in peer.history(f'{metric}{{host="web-1"}}')
        }
        assert theirs.keys() == ours.keys() and all(len(points) > 15 for points in ours.values())
        for tile, points in ours.items():
            # VictoriaMetrics keeps 12 digits.
            exact = kind is Prometheus
            assert theirs[tile] == [
                (ms, v if exact else pytest.approx(v, 1e-11)) for ms, v in points
            ]
    check_dashboard(peer)


def test_samples_before_the_window_for_late_ones_hold_back_no_others(fleet):
    peer = Prometheus(fleet, {"storage": {"tsdb": {"out_of_order_time_window": "1d"}}})
    flags = ["--remote-write", f"{peer.url}/api/v1/write", "--forward-interval", "200ms"]
    collector = fleet.collector(*flags)
    now_us = time.time_ns() // 1000 - T0_US
    add(collector, "new", [(now_us, 1)])
    drain(collector)
    add(collector, "old", [(0, 2)])
    add(collector, "late", [(now_us - 2 * 3600 * 10**6, 3)])
    counts = drain(collector)
    assert (counts["refused"], "too old sample" in counts["last_refusal"]) == (1, True)
    assert {each["metric"]["host"] for each in peer.query("telemark_queue_n[3h]")} == {
        "new",
        "late",
    }
