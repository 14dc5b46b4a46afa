"""What docs/delivery.md says, with real agents: silence, clones, refusals and bad disks."""

import ctypes
import json
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

from support import program, query_store, wait_for
from wire import Message

QUICK = ("--sources", "memory", "--interval", "50ms", "--publish-interval", "100ms")
SILENCE = "SELECT * FROM gaps WHERE reason LIKE '%fell silent%'"


def nowhere(fleet):
    return f"ipc://{fleet.folder}/collector.sock"


def flush(collector):
    """Has the one agent publish all that it has read, its backlog too."""
    answers = wait_for(lambda: collector.call("telemark.v1.Admin/Flush").get("answers"))
    assert [answer.get("code", 0) for answer in answers] == [0], answers


def machine(fleet, collector, host, folder, kib):
    """An agent on a machine of its own, which can be told by the size of its memory."""
    proc = fleet.folder / folder / "proc"
    proc.mkdir(parents=True, exist_ok=True)
    (proc / "meminfo").write_text(f"MemTotal: {kib} kB\n")
    place = ["--state", proc.parent / "state", "--socket", proc.parent / "sock"]
    flags = ["--collector", collector.url, "--host", host, "--root", proc.parent, *place, *QUICK]
    return fleet.start("telemark-agent", *flags)


def sizes_by_host(collector):
    sql = "SELECT DISTINCT value / 1024 AS kib, host FROM samples WHERE name = 'memory.total'"
    return sorted((row["kib"], row["host"]) for row in collector.query(sql))


def original_and_copy(fleet, collector, copys_name):
    original = machine(fleet, collector, "web-1", "original", 1)
    collector.wait_for_rows("SELECT 1 FROM samples WHERE name = 'memory.total'")
    (fleet.folder / "copy/state").mkdir(parents=True)
    shutil.copy(fleet.folder / "original/state/agent-id", fleet.folder / "copy/state")
    return original, machine(fleet, collector, copys_name, "copy", 2)


def spooled_alone(fleet):
    """The state folder of an agent that ran and stopped with no collector."""
    agent = fleet.agent(nowhere(fleet), "web-1", *QUICK)
    agent.wait_for_log("wait in the spool")
    agent.stop()
    return agent.state


def test_agents_describe_themselves_again_to_a_store_that_was_restored(fleet, collector):
    flags = [*QUICK, "--sources", "memory,process", "--labels", "job=web"]
    fleet.agent(collector, "early", *flags)
    collector.wait_for_rows("SELECT 1 FROM spans WHERE host = 'early'")
    collector.cli("backup", fleet.folder / "copy.db")
    late = fleet.agent(collector, "late", *flags)
    running = f"SELECT count(DISTINCT host) FROM spans WHERE pid = {late.pid} AND dur IS NULL"
    wait_for(lambda: collector.value(running) == 2)
    collector.stop()

    collector = fleet.collector(store=fleet.folder / "copy.db", listen=collector.url)
    wait_for(lambda: collector.value(running) == 2)
    collector.wait_for_rows("SELECT 1 FROM hosts WHERE host = 'late' AND labels ->> 'job' = 'web'")
    collector.wait_for_rows("SELECT 1 FROM sources WHERE host = 'late' AND source = 'memory'")


def test_a_silent_host_is_a_gap_until_it_is_back(fleet, collector):
    agent = fleet.agent(collector, "web-1", *QUICK)
    collector.wait_for_rows("SELECT 1 FROM hosts WHERE state = 'live'")
    agent.send_signal(signal.SIGSTOP)
    [gap] = collector.wait_for_rows(SILENCE)
    assert (gap["host"], gap["source"], gap["dur"], gap["count"]) == ("web-1", "agent", None, None)
    assert gap["ts"] <= collector.value("SELECT last_seen FROM hosts")
    assert "silent" in collector.cli("hosts").stdout
    assert "fell silent" in collector.cli("status").stdout
    status = json.loads(collector.cli("status", "--format", "json").stdout)
    assert [row["host"] for row in status["silent_hosts"]] == ["web-1"]
    assert query_store(collector.store, "SELECT state FROM hosts") == [{"state": "silent"}]

    agent.send_signal(signal.SIGCONT)
    wait_for(lambda: collector.query(SILENCE) == [], "the silence to be accounted for")
    collector.wait_for_rows("SELECT 1 FROM gaps WHERE source = 'memory' AND count >= 40")


def test_a_clone_with_the_same_name_gets_a_host_of_its_own(fleet, collector):
    _, copy = original_and_copy(fleet, collector, "web-1")
    twin = collector.wait_for_rows("SELECT host FROM conflicts WHERE kind = 'name'")[0]["host"]
    assert twin.startswith("web-1~")
    collector.wait_for_rows("SELECT 1 FROM conflicts WHERE kind = 'id'")
    assert "--host of its own" in collector.cli("status").stdout
    copy.stop()
    machine(fleet, collector, "web-1", "copy", 3)
    wait_for(lambda: len(sizes_by_host(collector)) >= 3)
    assert sizes_by_host(collector) == [(1, "web-1"), (2, twin), (3, twin)]


def test_a_clone_with_another_name_is_noticed_and_the_advice_mends_it(fleet, collector):
    _, copy = original_and_copy(fleet, collector, "web-2")
    rows = collector.wait_for_rows("SELECT host, kind FROM conflicts ORDER BY host")
    assert rows == [{"host": "web-1", "kind": "id"}, {"host": "web-2", "kind": "id"}]
    assert "delete agent-id" in collector.cli("status").stdout
    copy.stop()
    (fleet.folder / "copy/state/agent-id").unlink()
    machine(fleet, collector, "web-2", "copy", 2)
    collector.wait_for_rows("SELECT 1 FROM hosts WHERE state = 'live' LIMIT 1 OFFSET 1")
    assert collector.query("SELECT * FROM conflicts") == []
    assert sizes_by_host(collector) == [(1, "web-1"), (2, "web-2")]


def test_a_batch_that_can_never_be_stored_is_set_aside_and_counted(fleet):
    state = spooled_alone(fleet)
    rubbish = b"\xff" * 9
    checksum = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    checksum.restype, checksum.argtypes = ctypes.c_int64, [ctypes.c_char_p, ctypes.c_size_t]
    with closing(sqlite3.connect(state / "spool.db")) as spool, spool:
        [(summary,)] = spool.execute(
            "UPDATE batches SET batch = ?, checksum = ? WHERE id ="
            " (SELECT min(id) FROM batches WHERE length(layouts) > 0) RETURNING summary",
            (rubbish, checksum(rubbish, len(rubbish))),
        )
    frames = sum(gap.number(5) for gap in Message(summary).messages(9) if not gap.text(4))
    collector = fleet.collector(listen=nowhere(fleet))
    agent = fleet.agent(collector, "web-1", *QUICK)
    [gap] = collector.wait_for_rows("SELECT * FROM gaps WHERE reason LIKE '%refused a batch%'")
    assert (gap["source"], gap["count"]) == ("memory", frames)
    [kept] = (state / "refused").glob("*.pb")
    assert Message(kept.read_bytes()).all[1] == [rubbish]
    assert kept.with_suffix(".txt").read_text().strip() in gap["reason"]
    agent.stop()
    assert "not delivered" not in agent.log()


def test_a_state_folder_of_rubbish_does_not_stop_the_agent(fleet):
    state = spooled_alone(fleet)
    for name in ("spool.db", "agent-id", "started"):
        (state / name).write_bytes(b"\xfe rubbish" * 1000)
    collector = fleet.collector(listen=nowhere(fleet))
    fleet.agent(collector, "web-1", *QUICK)
    collector.wait_for_rows("SELECT 1 FROM gaps WHERE reason LIKE '%damaged%' AND count IS NULL")
    collector.wait_for_rows("SELECT 1 FROM samples WHERE name = 'memory.total'")
    assert (state / "spool.db.damaged").exists()


@pytest.mark.parametrize("room", [0, 128 << 10])
def test_a_full_disk_does_not_stop_the_agent_or_lose_a_reading(fleet, room):
    unshare = [shutil.which("unshare"), "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"], check=False).returncode != 0:
        pytest.skip("this kernel allows no user namespaces, in which to mount a small disk")
    disk = fleet.folder / "disk"
    disk.mkdir()
    script = (
        'mount -t tmpfs -o size=1m small "$0" && '
        f'head -c {(1 << 20) - room} /dev/zero >"$0/filler" && exec "$@"'
    )
    flags = ["--collector", nowhere(fleet), "--state", disk / "state", *QUICK]
    agent = fleet.start(*unshare, "sh", "-c", script, disk, program("telemark-agent"), *flags)
    agent.wait_for_log("cannot write the spool")
    time.sleep(0.5)  # The spool can fail before the first reading; let several batches wait.
    full_at = time.time_ns()
    assert Path(f"/proc/{agent.pid}/root{disk}/filler").exists()

    collector = fleet.collector(listen=nowhere(fleet))
    [spool] = collector.wait_for_rows("SELECT * FROM sources WHERE source = 'spool'")
    flush(collector)
    assert (spool["state"], "free some space" in spool["reason"]) == ("failing", True)
    agent.stop()
    assert collector.value("SELECT min(ts) FROM samples WHERE name = 'memory.total'") < full_at
    with closing(sqlite3.connect(collector.store)) as store:
        assert store.execute("SELECT first, stopped FROM tmk_received").fetchall() == [(1, 1)]
