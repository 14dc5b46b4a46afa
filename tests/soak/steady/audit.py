# mypy: disable-error-code="import"
"""Whether all that was sent is there. Retention is short, so each round is checked as it ends."""

from functools import partial

from chores import Round
from rig import HOSTS, Rig

from receiver import unsnappy
from support import wait_for
from wire import Message

# These can lose records when other programs keep the machine busy, and then say so in `gaps`.
MAY_OVERFLOW = ("sched", "process")
SPACES = {"cpu", "memory", "vm", "net", "top", "files", "nvidia", "heap", "telemark_agent_memory"}
# A source that may need privileges, and the rows that it must give where it works.
PRIVILEGED = {"sched": "sched WHERE tid > 0", "process": "spans WHERE kind = 'process'"}


def audit(rig: Rig, this: Round) -> None:
    audit_spans(rig, this)
    audit_sources(rig, this)
    audit_captures(rig, this)
    audit_remote_write(rig, this)


def audit_spans(rig: Rig, this: Round) -> None:
    names = ", ".join({f"'{name}'" for _, name in this.spans})
    rows = rig.query(
        f"SELECT host, name, count(dur) AS n FROM spans WHERE ts >= {this.since_ns}"
        f" AND name IN ({names}) AND kind != 'process' GROUP BY host, name"
    )
    stored = {(row["host"], row["name"]): row["n"] for row in rows}
    assert stored == this.spans, (stored, this.spans)
    this.done["spans"] += this.spans.total()


def audit_sources(rig: Rig, this: Round) -> None:
    for gap in rig.query("SELECT * FROM gaps"):
        assert gap["source"] in MAY_OVERFLOW, gap
        this.done[f"gaps of {gap['source']}"] += gap["ts"] >= this.since_ns
    for host in HOSTS:
        mine = f"host = '{host}' AND ts >= {this.since_ns}"
        wait_for(partial(has_every_space, rig, mine), f"samples of {SPACES} from {host}")
        sources = rig.query(f"SELECT source, state FROM sources WHERE host = '{host}'")
        states = {row["source"]: row["state"] for row in sources}
        for source, rows in PRIVILEGED.items():
            if states[source] == "ok":
                [found] = rig.query(f"SELECT count(*) AS n FROM {rows} AND {mine}")
                assert found["n"] > 0, f"{host} has nothing from {source}"
                this.done[f"rows of {source}"] += found["n"]


def has_every_space(rig: Rig, condition: str) -> bool:
    rows = rig.query(f"SELECT DISTINCT name FROM samples WHERE {condition}")
    return {row["name"].split(".")[0] for row in rows} >= SPACES


def audit_captures(rig: Rig, this: Round) -> None:
    sql = (
        "SELECT cause, count(*) AS n FROM captures JOIN capture_hosts ON capture_id = id"
        f" WHERE fired_ts >= {this.since_ns} AND outcome IN ('saved', 'partial')"
        " GROUP BY cause ORDER BY cause"
    )
    expected = [{"cause": cause, "n": len(HOSTS)} for cause in ("call", "manual")]
    wait_for(lambda: rig.query(sql) == expected, "both captures")
    this.done["captures"] += len(expected)


def audit_remote_write(rig: Rig, this: Round) -> None:
    """Follows one counter of each host."""

    def has_reached(host: str, ms: int) -> bool:
        receive(rig)
        return max(rig.forwarded[host], default=0) >= ms

    for host in HOSTS:
        rows = rig.query(
            f"SELECT ts / 1000000 AS ms FROM samples WHERE host = '{host}'"
            f" AND name = 'memory.total' AND ts >= {this.since_ns} ORDER BY ts"
        )
        stored = [row["ms"] for row in rows]
        wait_for(partial(has_reached, host, stored[-1]), f"the remote write of {host}")
        sent = [ms for ms in rig.forwarded[host] if stored[0] <= ms <= stored[-1]]
        assert sent == stored, (host, sent, stored)
        rig.forwarded[host].clear()
    [status] = rig.query("SELECT * FROM forwarders WHERE name = 'remote-write'")
    assert (status["state"], status["refused"]) == ("ok", 0), status


def receive(rig: Rig) -> None:
    while rig.receiver.requests:
        for packed in Message(unsnappy(rig.receiver.requests.pop(0).body)).all[1]:
            if b"telemark_memory_total_bytes" in packed:
                series = Message(packed)
                labels = {label.text(1): label.text(2) for label in series.messages(1)}
                rig.forwarded[labels["host"]] += [sample.number(2) for sample in series.messages(2)]


def audit_retention(rig: Rig) -> None:
    kinds = {row["kind"] for row in rig.query("SELECT kind FROM retention WHERE since_ts")}
    assert kinds >= {"samples", "rollups", "timeline", "captures"}, f"only {kinds} ever expired"
    rig.cli("check")
