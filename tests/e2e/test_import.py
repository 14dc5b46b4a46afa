"""`telemark import`, whatever the format: where files go, each whole or not at all."""

import contextlib
import gzip
import json
import os
import select
import signal
import socket
import sqlite3
import subprocess
import threading

import pytest

from armnn import steady
from support import cli, query_store, wait_for
from terminal import Terminal

LONG = 3000  # Inferences: enough for several batches.
TABLES = ["spans", "events", "entities", "labels", "event_classes", "links", "samples", "hosts"]
ROWS = "SELECT " + " + ".join(f"(SELECT count(*) FROM {t} WHERE host != 'live')" for t in TABLES)


@pytest.fixture
def short_file(tmp_path):
    path = tmp_path / "node.7.bin"
    path.write_bytes(steady(3))
    return path


@pytest.fixture(scope="module")
def long_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("import") / "long.bin"
    path.write_bytes(steady(LONG))
    return path


def results(*args, **options):
    return json.loads(cli("--format", "json", *args, **options).stdout)


def staged_batches(store):
    with contextlib.closing(sqlite3.connect(f"file:{store}?mode=ro", uri=True)) as db:
        return db.execute("SELECT total(batches) FROM tmk_imports").fetchone()[0]


class Valve:
    """Passes connections on to a collector, but stalls them once an import has begun to arrive."""

    def __init__(self, collector):
        self.store, self.port = collector.store, int(collector.url.rsplit(":", 1)[1])
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"tcp://127.0.0.1:{self.listener.getsockname()[1]}"
        self.stalled, self.opened = threading.Event(), threading.Event()
        self.closing = False
        self.thread = threading.Thread(target=self.serve)
        self.thread.start()

    def serve(self):
        while not self.closing:
            if select.select([self.listener], [], [], 0.05)[0]:
                with (
                    self.listener.accept()[0] as near,
                    contextlib.suppress(OSError),
                    socket.create_connection(("127.0.0.1", self.port)) as far,
                ):
                    self.relay(near, far)

    def relay(self, near, far):
        while not self.closing:
            for source in select.select([near, far], [], [], 0.05)[0]:
                if not self.opened.is_set() and staged_batches(self.store) >= 3:
                    self.stalled.set()
                    self.opened.wait()
                if not (data := source.recv(1 << 16)):
                    return
                (far if source is near else near).sendall(data)

    def close(self):
        self.closing = True
        self.opened.set()
        self.thread.join()
        self.listener.close()


@pytest.fixture
def stalled(fleet, collector, long_file):
    """An importer that has had some of its batches stored, and the valve that holds it up."""
    with contextlib.closing(Valve(collector)) as valve:
        importer = fleet.start("telemark", "--collector", valve.url, "import", long_file)
        wait_for(valve.stalled.is_set, "the import to begin")
        yield importer, valve


def assert_whole(collector):
    assert collector.query(
        "SELECT count(*) AS n, count(DISTINCT id) AS ids FROM spans WHERE host = 'long'"
    ) == [{"n": 2 * LONG, "ids": 2 * LONG}]
    assert collector.value("SELECT sum(value) FROM samples WHERE host = 'long'") == LONG


def test_a_file_gets_the_same_ids_in_every_store(collector, short_file, tmp_path):
    store = tmp_path / "new.db"
    line = "node.7.bin (armnn) imported as host node.7: 6 spans, 13 events, 3 samples"
    assert line in collector.cli("import", short_file).stdout
    [result] = results("import", short_file, "--store", store)
    assert (result["result"], result["format"], result["host"]) == ("imported", "armnn", "node.7")
    assert (result["spans"], result["first_ts"], result["last_ts"]) == (6, 1000, 3060)
    sql = "SELECT * FROM spans ORDER BY ts"
    assert query_store(store, sql) == collector.query(sql)


def test_the_same_contents_again_add_nothing_unless_for_another_host(collector, short_file):
    collector.cli("import", short_file)
    rows = collector.value(ROWS)
    packed = short_file.with_suffix(".json.GZ")
    packed.write_bytes(gzip.compress(steady(3)[:99]) + gzip.compress(steady(3)[99:]))
    again = collector.cli("import", short_file, packed, env={"TELEMARK_HOST": "this-machine"})
    assert again.stdout.count("was already imported as host node.7") == 2
    assert collector.value(ROWS) == rows
    collector.cli("import", packed, "--host", "other")
    assert collector.value(ROWS) == 2 * rows
    assert collector.value("SELECT count(DISTINCT id) FROM spans") == 12


@pytest.mark.parametrize(("at", "ts"), [("2026-03-01T00:00Z", 1772323200 * 10**9), ("@-2", -2e9)])
def test_at_shifts_the_earliest_time_to_it(short_file, tmp_path, at, ts):
    store, ts = tmp_path / "s.db", int(ts)
    cli("--store", store, "import", short_file, "--at", at)
    assert query_store(
        store, "SELECT min(ts) AS span, (SELECT max(ts) FROM samples) AS sample FROM spans"
    ) == [{"span": ts, "sample": ts + 2060}]
    assert "--at" in cli("--store", store, "import", short_file, "--at", "soon", status=2).stderr


def test_standard_input_may_be_a_pipe_or_a_file(short_file, tmp_path):
    store = tmp_path / "s.db"
    with subprocess.Popen(["gzip", "-c", short_file], stdout=subprocess.PIPE) as packer:
        [piped] = results("--store", store, "import", "-", stdin=packer.stdout)
    assert (piped["host"], piped["spans"]) == ("stdin", 6)
    with short_file.open("rb") as file:
        [redirected] = results("--store", store, "import", "-", stdin=file)
    assert redirected["result"] == "already_imported"


def bad_files(folder):
    """By the cause that each must be refused with."""
    packed = gzip.compress(steady(3))
    contents = {
        "it is empty": b"",
        "its format is unknown": b"hello, world\n",
        "gzip data is cut off": packed[:-20],
        "gzip data is corrupt": packed[:-8] + bytes(4) + packed[-4:],
        "capture is cut off": steady(3)[:-1],
    }
    paths = {cause: folder / f"bad-{i}" for i, cause in enumerate(contents)}
    for cause, path in paths.items():
        path.write_bytes(contents[cause])
    return paths | {"it is a folder": folder, "No such file": folder / "none", "device": os.devnull}


def test_bad_files_get_their_own_messages_and_the_rest_go_on(collector, short_file, tmp_path):
    bad = bad_files(tmp_path)
    result = collector.cli("--format", "json", "import", *bad.values(), short_file, status=1)
    for line, (cause, path) in zip(result.stderr.splitlines(), bad.items(), strict=True):
        assert f"'{path}'" in line
        assert cause in line
    outcomes = [row["result"] for row in json.loads(result.stdout)]
    assert outcomes == ["failed"] * len(bad) + ["imported"]
    assert collector.query("SELECT host FROM hosts") == [{"host": "node.7"}]


def test_a_store_is_not_created_for_nothing_nor_removed_if_it_was_there(short_file, tmp_path):
    store = tmp_path / "s.db"
    cli("--store", store, "import", *bad_files(tmp_path).values(), status=1)
    assert list(tmp_path.glob("s.db*")) == []
    cli("--store", store, "import", short_file)
    before = query_store(store, ROWS)
    cli("--store", store, "import", *bad_files(tmp_path).values(), status=1)
    assert query_store(store, ROWS) == before
    assert staged_batches(store) == 0


def test_a_file_that_breaks_after_batches_were_sent_leaves_nothing(collector, tmp_path):
    sample = steady(1)[-22:]
    (tmp_path / "c.bin").write_bytes(steady(1) + sample * 100_000 + sample[:-1])
    assert "cut off" in collector.cli("import", tmp_path / "c.bin", status=1).stderr
    assert collector.call("telemark.v1.Admin/Status")["batchesStored"] not in ("0", "1", "2")
    assert collector.value(ROWS) == 0
    wait_for(lambda: staged_batches(collector.store) == 0, "its parts to be deleted")


def test_a_store_that_a_collector_has_open_is_refused(collector, short_file):
    message = cli("--store", collector.store, "import", short_file, status=1).stderr
    assert "is in use" in message
    assert "--collector URL" in message
    assert collector.value(ROWS) == 0


def test_ingest_goes_on_during_an_import(fleet, collector, stalled):
    importer, valve = stalled
    fleet.agent(collector, "live", "--interval", "100ms", "--publish-interval", "100ms")
    collector.wait_for_rows("SELECT 1 FROM samples WHERE host = 'live' LIMIT 1")
    assert collector.value(ROWS) == 0
    valve.opened.set()
    importer.wait()
    assert_whole(collector)


def test_a_killed_importer_leaves_nothing_and_a_second_try_works(collector, stalled, long_file):
    importer, _ = stalled
    importer.kill()
    assert collector.value(ROWS) == 0
    collector.cli("import", long_file)
    assert_whole(collector)
    wait_for(lambda: staged_batches(collector.store) == 0, "the first try to be deleted")


def test_ctrl_c_abandons_the_import(collector, stalled):
    importer, valve = stalled
    importer.send_signal(signal.SIGINT)
    valve.opened.set()
    importer.wait(status=1)
    assert "cancelled" in importer.log()
    wait_for(lambda: staged_batches(collector.store) == 0, "its parts to be deleted")
    assert collector.value(ROWS) == 0


def test_an_import_rides_out_a_restart_of_the_collector(fleet, collector, stalled):
    importer, valve = stalled
    collector.kill()
    valve.opened.set()
    importer.wait_for_log("trying again")
    collector = fleet.collector(listen=collector.url)
    importer.wait()
    assert_whole(collector)


def test_a_file_that_grows_meanwhile_is_refused(fleet, collector, long_file, tmp_path):
    path = tmp_path / "growing.bin"
    path.write_bytes(long_file.read_bytes())
    with contextlib.closing(Valve(collector)) as valve:
        importer = fleet.start("telemark", "--collector", valve.url, "import", path)
        wait_for(valve.stalled.is_set, "the import to begin")
        with path.open("ab") as file:
            file.write(steady(1)[-22:])
        valve.opened.set()
        importer.wait(status=1)
    assert "it changed while it was being read" in importer.log()
    assert collector.value(ROWS) == 0


def test_a_terminal_shows_progress(fleet, short_file):
    with Terminal(fleet, "--store", fleet.folder / "s.db", "import", short_file) as terminal:
        terminal.expect(r"node\.7\.bin: checking, \d+%.*imported as host")


def test_the_other_commands_find_data_that_has_no_date(long_file, tmp_path):
    store = tmp_path / "s.db"
    cli("--store", store, "import", long_file, "--at", "@-0.001")

    def shown(*args):
        result = cli("--store", store, *args)
        assert "telemark-agent" not in result.stderr
        assert "1969-" not in result.stdout
        assert "1970-" not in result.stdout
        return result.stdout

    assert "no agent" in shown("hosts")
    assert "from @-0.000999 to @0.001999" in shown("status")
    assert "Runtime.runs" in shown("counters")
    assert "@-0.000999 to @0.001999, rate" in shown("plot", "Runtime.runs")
    assert "@0.001999" in shown("tail", "--no-follow", "Runtime.*")
    assert "@-0.001000" in shown("query", "SELECT ts FROM spans ORDER BY ts LIMIT 1")
