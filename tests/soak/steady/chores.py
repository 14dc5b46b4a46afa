# mypy: disable-error-code="import"
"""What a round does. Each chore checks its answers, and counts what it did."""

import gzip
import json
import os
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from measures import children
from rig import HOSTS, Rig

from puppet import IN_PROCESS, SYSTEM, start_puppet
from support import program, wait_for
from wire import Code, Fixed64, pack

SQL = "telemark.v1.Query/Sql"
FLOW_BEGIN, FLOW_END = 0, 2
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
A_SPAN = "(SELECT max(id) FROM spans WHERE name = 'request' AND host = 'web-1' AND ts >= {since})"
READINGS = "FROM samples WHERE name = 'memory.total' AND host = 'web-1'"
A_MOMENT = f"(SELECT ts {READINGS} ORDER BY ts DESC LIMIT 1 OFFSET 4)"

# Each gives rows.
QUERIES = (
    "SELECT * FROM hosts JOIN sources USING (host)",
    "SELECT * FROM streams JOIN host_streams USING (name) WHERE host = 'web-1' LIMIT 20",
    "SELECT * FROM store, retention, forwarders",
    "SELECT count(*) FROM gaps, conflicts, clocks, schema",
    "SELECT * FROM captures JOIN capture_hosts ON capture_id = id LEFT JOIN triggers USING (host)",
    "SELECT iso(ts), value FROM samples WHERE name = 'cpu.user' AND ts > ago('5s')",
    "SELECT * FROM series('net.rx_bytes', '5s', ago('15s'), NULL, 'host')",
    "SELECT * FROM series('cpu.idle', '1m')",
    "SELECT * FROM series_stats('vm.*', ago('15s'))",
    "SELECT value_at('web-2', 'memory.total', '', {since}),"
    " increase('web-2', 'cpu.user', NULL, {since}, now())",
    "SELECT * FROM bins((SELECT histogram(dur) FROM spans WHERE ts >= {since}), 'ns')",
    "SELECT name, percentile(dur, 99) FROM spans WHERE ts >= {since} GROUP BY name",
    "SELECT * FROM span_stats({since})",
    "SELECT * FROM events WHERE ts >= {since} LIMIT 20",
    "SELECT * FROM links JOIN flows ON span_id = head LIMIT 20",
    "SELECT * FROM entities, labels, event_classes LIMIT 20",
    "SELECT max(dur), (SELECT count(*) FROM threads) FROM sched WHERE ts >= {since}",
    f"SELECT * FROM span_time({A_SPAN})",
    f"SELECT * FROM span_states({A_SPAN})",
    f"SELECT * FROM critical_path({A_SPAN})",
    f"SELECT * FROM descendants({A_SPAN}) AS child, ancestors(child.id) LIMIT 20",
    "SELECT * FROM critical_path_stats('request', {since})",
    "SELECT * FROM why('work', {since})",
    "SELECT * FROM outliers('net.*', ago('15s'))",
    f"SELECT * FROM changes('*', {A_MOMENT}, '10s')",
    "SELECT * FROM compare('work', {since}, NULL, NULL, 'version=0', 'version=1')",
    "SELECT count(*) FROM caveats({since})",
    "SELECT * FROM presentation('web-1') LIMIT 20",
    "SELECT * FROM tiles('web-1', 'heap')",
    "SELECT * FROM tile_history('web-1', 'cpu.user', ago('15s'), now()) LIMIT 20",
    "SELECT * FROM timelines",
    "SELECT * FROM sketch({since}, now(), 'web-2', 50) LIMIT 20",
)

# These fail as they are parsed, planned and run.
BAD_QUERIES = (
    ("SELEC 1", Code.INVALID_ARGUMENT, 400),
    ("DELETE FROM hosts", Code.PERMISSION_DENIED, 403),
    ("SELECT * FROM series('cpu.user', 'soon')", Code.INVALID_ARGUMENT, 400),
    ("SELECT * FROM why('no such span')", Code.NOT_FOUND, 404),
    ("SELECT ns(name) FROM spans WHERE ts >= {since}", Code.INVALID_ARGUMENT, 400),
)


@dataclass
class Round:
    number: int
    since_ns: int
    done: Counter[str] = field(default_factory=Counter)
    # What the store must gain, by host and name.
    spans: Counter[tuple[str, str]] = field(default_factory=Counter)
    leaving: list[Any] = field(default_factory=list)  # Programs, in pairs.

    def fill(self, sql: str) -> str:
        return sql.format(since=self.since_ns)


def run_programs(rig: Rig, this: Round) -> None:
    """On each host one program stays, one comes and goes, and one is killed."""
    for host, resident in zip(HOSTS, rig.residents, strict=True):
        socket = rig.agents[host].socket
        visitor = start_puppet(rig.fleet, socket, SYSTEM | IN_PROCESS)
        victim = start_puppet(rig.fleet, socket)
        for puppet in resident, visitor, victim:
            request = puppet.do("begin", "request")
            puppet.do("annotate", request, f"round {this.number}")
            role = FLOW_BEGIN if puppet is resident else FLOW_END
            puppet.do("flow", request, role, f"{host} {this.number}")
            puppet.do("spans", "work", 200)
            puppet.do("storm", 2, 5)
            puppet.do("async", f"fetch {puppet.pid} {this.number}")
            puppet.do("instant", "tick")
            puppet.do("graph", request)
            puppet.do("counter", "queue.depth", this.number)
            puppet.do("heap", "heap", 8)
            puppet.do("end", request)
            this.spans.update({(host, "request"): 1, (host, "work"): 200, (host, "step"): 90})
        visitor.do("write", rig.folder / "program.tmk")
        victim.do("begin", "never ended")
        for puppet in visitor, victim:
            puppet.tell("flush")
        this.leaving += [visitor, victim]


def end_programs(rig: Rig, this: Round) -> None:
    for visitor, victim in zip(this.leaving[::2], this.leaving[1::2], strict=True):
        assert visitor.answer() == victim.answer() == 0
        visitor.stop()
        victim.kill()
    this.done["programs"] += len(this.leaving)


def run_processes(rig: Rig, this: Round) -> None:
    subprocess.run(["sh", "-c", "for i in $(seq 20); do /bin/true; done"], check=True)
    this.done["processes"] += 20


def post_traces(rig: Rig, this: Round) -> None:
    now = time.time_ns()
    host = pack((1, "host.name"), (2, pack((1, HOSTS[1]))))
    token = f"Bearer {rig.access.token('agent')}"
    with closing(rig.https()) as link:
        for _ in range(5):
            trace = os.urandom(16)
            common = (1, trace), (5, "posted"), (7, Fixed64(now)), (8, Fixed64(now + 1000))
            spans = [(2, pack((2, os.urandom(8)), *common)) for _ in range(20)]
            body = gzip.compress(pack((1, pack((1, pack((1, host))), (2, pack(*spans))))))
            packed = {"content_type": "application/x-protobuf", "content_encoding": "gzip"}
            for _ in range(2):  # The second counts for nothing.
                rig.ask(link, "/v1/traces", body, 200, authorization=token, **packed)
            rig.ask(link, "/v1/traces", otlp_json(now), content_type="application/json")
            rig.ask(link, "/v1/traces", body[:-20], 400, **packed)
            this.spans.update({(HOSTS[1], "posted"): 20, ("unknown", "posted"): 1})
            this.done["OTLP posts"] += 4


def otlp_json(ts: int) -> bytes:
    ids = {"traceId": os.urandom(16).hex(), "spanId": os.urandom(8).hex()}
    span = ids | {"name": "posted", "startTimeUnixNano": ts, "endTimeUnixNano": ts + 1000}
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).encode()


def capture(rig: Rig, this: Round) -> None:
    rig.residents[this.number % len(HOSTS)].do("trigger", "slow checkout")
    rig.cli("capture", "--host", "web-*", "--before", "1s")


def tune(rig: Rig, this: Round) -> None:
    host = HOSTS[this.number % len(HOSTS)]
    rig.cli("tune", "--host", host, "pmu=release", "sources=all,-disk,-files", "categories=-x")
    rig.cli("tune", "--host", host, "--reset")
    this.done["tunings"] += 2


def reload(rig: Rig, this: Round) -> None:
    def has_reloaded(daemon: Any) -> bool:
        return bool(daemon.log().count(" reloaded\n") > this.number)

    rig.configure(this.number + 1)
    for daemon in rig.daemons().values():
        daemon.send_signal(signal.SIGHUP)
    for daemon in rig.daemons().values():
        wait_for(partial(has_reloaded, daemon), "a reload")
        this.done["reloads"] += 1


def cut_network(rig: Rig, this: Round) -> None:
    """For long enough that each agent has a batch to keep."""
    with rig.relay.cut() as connections:
        assert connections >= len(HOSTS)
        for host, resident in zip(HOSTS, rig.residents, strict=True):
            resident.do("spans", "work", 100)
            resident.tell("flush")
            this.spans[host, "work"] += 100
        assert [resident.answer() for resident in rig.residents] == [0] * len(HOSTS)
    rig.flush()
    this.done["reconnections"] += connections


def visit(rig: Rig, this: Round) -> None:
    """An agent starts with a new token, is heard, and stops. Then the token is revoked."""
    rig.access.add("guest", "--bind-host", "guest")
    agent = rig.access.agent(rig.collector, "guest", "--sources", "cpu", token="guest")
    agent.wait_for_log("publishing host")
    agent.stop()
    rig.access.command("revoke", "guest")
    this.done["agents' runs"] += 1


def import_and_export(rig: Rig, this: Round) -> None:
    now = time.time_ns()
    event = {"ph": "X", "name": "imported", "pid": 1, "tid": 1, "dur": 1}
    files = {
        "chrome.json": json.dumps([event | {"ts": now // 1000 + n} for n in range(100)]).encode(),
        "otlp.json": otlp_json(now),
    }
    for name, data in files.items():
        (rig.folder / name).write_bytes(data)
    rig.cli("import", "--host", "files", *(rig.folder / name for name in (*files, "program.tmk")))
    for name, count in ("imported", 100), ("posted", 1), ("work", 200):
        this.spans["files", name] += count
    this.spans.update({("files", "request"): 1, ("files", "step"): 90})
    for host, path in (HOSTS[1], rig.folder / "out.pftrace"), ("files", rig.folder / "out.json"):
        rig.cli("export", "--host", host, "--since", this.since_ns, "-o", path)
        assert b"posted" in path.read_bytes()
        path.unlink()
    this.done.update(imports=len(files) + 1, exports=2)


def query(rig: Rig, this: Round) -> None:
    """The statements take turns at the ways to ask."""
    with closing(rig.link):
        wait_for(lambda: rig.query(f"SELECT ts {READINGS} LIMIT 1 OFFSET 9"), "ten readings")
    with rig.rpc() as rpc, closing(rig.https()) as http:
        for turn, text in enumerate(QUERIES, this.number):
            sql = this.fill(text)
            if turn % 4 == 0:
                assert rpc.call(SQL, (1, sql)).response().messages(2), sql
            elif turn % 4 == 1:
                assert json.loads(rig.ask(http, "/query", sql.encode())), sql
            elif turn % 4 == 2:
                answer = rig.ask(http, "/query", sql.encode(), accept="text/csv")
                assert answer.count(b"\n") > 1, sql
            else:
                request = json.dumps({"sql": sql}).encode()
                framed = len(request).to_bytes(5, "big") + request
                answer = rig.ask(http, f"/{SQL}", framed, content_type="application/connect+json")
                assert b'"rows"' in answer and answer.endswith(b"{}"), (sql, answer[-200:])
        for text, code, status in BAD_QUERIES:
            call = rpc.call(SQL, (1, this.fill(text)))
            call.finish()
            assert call.code == code, (text, call.reason)
            rig.ask(http, "/query", this.fill(text).encode(), status)
        rig.ask(http, "/query", b"SELECT 1", 401, authorization="Bearer tmk_wrong")
    this.done.update({"queries": len(QUERIES), "failed queries": 2 * len(BAD_QUERIES) + 1})


def browse(rig: Rig, this: Round) -> None:
    with closing(rig.https()) as link:
        assert rig.ask(link, "/metrics").count(b"\ntelemark_memory_total_bytes{") == len(HOSTS)
        assert b"telemark_nvidia_power" in rig.ask(link, "/metrics?host=web-1&counters=nvidia.*")
        assert b"<html" in rig.ask(link, "/")
        assert rig.ask(link, "/healthz").startswith(b"ok")
        rig.ask(link, "/telemark.v1.Admin/Status", b"{}", content_type="application/json")
    this.done["scrapes"] += 2


def cancel_queries(rig: Rig, this: Round) -> None:
    """A cancelled query's worker is killed, and would take its leaks with it. So the one that does
    all the other work is halted meanwhile, with a query that keeps it out of the pool."""
    [worker] = children(rig.collector.pid)

    def select_one() -> object:
        with closing(rig.https()) as link:
            return json.loads(rig.ask(link, "/query", b"SELECT 1 AS one"))

    def wait_for_workers(count: int) -> None:
        wait_for(lambda: len(children(rig.collector.pid)) == count, f"{count} workers")

    with ThreadPoolExecutor(2) as pool:
        os.kill(worker, signal.SIGSTOP)
        try:
            pair = [pool.submit(select_one) for _ in range(2)]
            wait(pair, return_when=FIRST_COMPLETED)
            with rig.rpc() as link:
                late = link.call(SQL, (1, ENDLESS), timeout_ns=20_000_000)
                late.finish()
                assert late.code == Code.DEADLINE_EXCEEDED
                wait_for_workers(1)
                link.call(SQL, (1, ENDLESS))
                wait_for_workers(2)
            wait_for_workers(1)
            with closing(rig.https()) as http:
                rig.send(http, "/query", ENDLESS.encode())
                wait_for_workers(2)
            wait_for_workers(1)
        finally:
            os.kill(worker, signal.SIGCONT)
    assert [future.result() for future in pair] == [[{"one": 1}]] * 2
    this.done["cancelled queries"] += 3


def use_commands(rig: Rig, this: Round) -> None:
    rig.cli("mark", "--host", HOSTS[0], f"round {this.number}")
    rig.cli("run", "--host", HOSTS[0], "--name", "ran", "--", program("telemark"), "--version")
    this.spans[HOSTS[0], "ran"] += 1
    rig.cli("status")
    if this.number % 6 == 0:
        rig.cli("check")
        rig.cli("backup", rig.folder / "backup.db")
        (rig.folder / "backup.db").unlink()
        this.done["checks and backups"] += 1


CHORES: tuple[Callable[[Rig, Round], None], ...] = (
    run_programs,
    run_processes,
    post_traces,
    capture,
    end_programs,
    tune,
    reload,
    visit,
    use_commands,
    cut_network,
    import_and_export,
    query,
    browse,
    cancel_queries,
)
