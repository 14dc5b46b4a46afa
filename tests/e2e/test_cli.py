"""The `telemark` program as its users meet it: from scripts and in pipes."""

import base64
import csv
import io
import json
import os
import re
import select
import signal
import socket
import subprocess
import time

import pytest

from support import PATIENCE, cli, query_store, wait_for
from terminal import Terminal
from traces import event
from wire import Fixed64, pack

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
QUICK_AGENT = ("--interval", "100ms", "--sources", "cpu,memory")
UTF8 = {"LC_ALL": "C.UTF-8"}


def report(collector, host, *fields):
    """Publishes one batch with these fields, as an agent on `host` that is not heard from again."""
    origin = pack((1, os.urandom(16)), (2, Fixed64(1)), (3, host), (5, Fixed64(time.time_ns())))
    batch = pack((1, origin), (2, 1), *fields)
    request = {"batches": [base64.b64encode(batch).decode()]}
    answer = collector.call("telemark.v1.Ingest/Publish", request)
    assert answer["receipts"][0]["outcome"] == "OUTCOME_STORED"


def gap(start_ns, reason):
    return (9, pack((1, Fixed64(start_ns)), (2, 10**9), (3, "cpu"), (4, reason)))


def json_of(collector, *args):
    return json.loads(collector.cli(*args, "--format", "json").stdout)


def test_wrong_usage_exits_2_and_says_what_was_meant(tmp_path):
    for args, message in [
        (["qeury"], "did you mean 'query'"),
        (["--collector", "tcp://127.0.0.1:1", "hosts", "--store", "x"], "give only one"),
        (["--store", "x", "mark", "hello"], "needs a collector"),
        (["--store", "x", "plot", "cpu.user", "--since", "teatime"], "14:03"),
        (["--store", "x", "query", " -- nothing"], "no SQL"),
        (["--store", "x", "query", __file__], "query < FILE"),
        (["--store", "x", "query", ".tables"], "FROM schema"),
        (["--store", "x", "hosts", "a", "--host", "b"], "not both"),
    ]:
        result = cli(*args, status=2, cwd=tmp_path)
        assert message in result.stderr
        assert result.stdout == ""
    assert "--since" in cli("help", "plot").stdout


def test_a_missing_collector_or_store_says_what_to_do(tmp_path):
    for command in (["hosts"], ["status"], ["tail"], ["mark", "x"]):
        result = cli("--collector", f"ipc://{tmp_path}/none", *command, status=1)
        assert "telemark up" in result.stderr
    result = cli("--store", tmp_path / "none.db", "status", "--format", "json", status=1)
    assert ("none.db" in result.stderr, result.stdout) == (True, "")
    assert list(tmp_path.iterdir()) == []


def test_a_flag_beats_the_variable_for_the_other_target(fleet, collector):
    nowhere = fleet.folder / "nowhere"
    collector.cli("query", "SELECT 1", env={"TELEMARK_STORE": nowhere})
    cli("query", "SELECT 1", "--store", collector.store, env={"TELEMARK_COLLECTOR": nowhere})


def test_an_agents_variables_narrow_no_answer_and_name_the_host_of_a_mark(collector):
    agents = {"TELEMARK_HOST": "web-1", "TELEMARK_EVENTS": "no such", "TELEMARK_INTERVAL": "5s"}
    collector.cli("mark", "here", env=agents)
    collector.cli("run", "--host", "web-2", "true", env=agents)
    for command, hosts in [(["hosts"], "12"), (["top"], "12"), (["hosts", "--host", "*2"], "2")]:
        result = collector.cli(*command, "--format", "json", env=agents)
        assert [row["host"] for row in json.loads(result.stdout)] == [f"web-{n}" for n in hosts]
        assert result.stderr == ""
    assert "true" in collector.cli("spans", env=agents).stdout
    result = cli("mark", "x", env={"TELEMARK_STORE": collector.store}, status=2)
    assert "TELEMARK_STORE names the store" in result.stderr


def test_a_name_that_is_cut_in_mid_character_is_escaped_in_every_answer(collector):
    cut = os.fsdecode(b"caf\xc3")
    collector.cli("run", "--name", cut, "true")
    collector.cli("mark", cut)
    span = str(collector.value("SELECT id FROM spans"))
    for command in (["spans"], ["tail", "--no-follow"], ["path", cut], ["path", span]):
        assert "caf\\xc3" in collector.cli(*command, env=UTF8).stdout
    verdict, _, _, step = collector.cli("path", span, env=UTF8).stdout.splitlines()[:4]
    assert "'caf\\xc3'" in verdict
    assert "caf\\xc3" in step
    assert "'caf\ufffd'" in json_of(collector, "path", cut)["verdict"]
    assert json_of(collector, "spans")[0]["name"] == "caf\ufffd"
    assert "changes(" in collector.cli("changes", "--at", "caf", "--sql").stdout


def test_counters_finds_values_that_are_read_more_rarely_than_telemarks_own(tmp_path):
    store, trace = tmp_path / "store.db", tmp_path / "trace.json"
    times = [("queue", 0), ("queue", 60), ("telemark_agent_queue", 100)]
    trace.write_text(json.dumps([event("C", name, s * 10**6, args={"n": s}) for name, s in times]))
    cli("--store", store, "import", trace)
    rows = json.loads(cli("--store", store, "--format", "json", "counters", "--values").stdout)
    assert [(row["name"], row["value"]) for row in rows] == [("queue.n", 60)]


def test_counters_finds_the_last_values_of_what_stopped_long_ago(tmp_path):
    store = tmp_path / "store.db"
    for host, name, last in [("old", "queue", 100), ("older", "pool", 50), ("new", "heap", 5000)]:
        trace = tmp_path / f"{host}.json"
        trace.write_text(
            json.dumps([event("C", name, s * 10**6, args={"n": s}) for s in (1, last)])
        )
        cli("--store", store, "import", trace)

    def values(*args):
        rows = json.loads(cli("--store", store, "--format", "json", "counters", *args).stdout)
        return {row["name"]: row["value"] for row in rows}

    assert values("--values") == {"heap.n": 5000}
    assert values("--values", "pool") == {"pool.n": 50}
    assert values("--values", "--host", "old*") == {"queue.n": 100}
    assert values("--until", "@55") == {"pool.n": 50}
    assert values("--until", "@70") == {}


def test_a_range_of_compare_ends_as_until_does(collector):
    now = time.time()
    start, end = (time.strftime("%H:%M", time.gmtime(now + change)) for change in (-600, 600))
    sql = collector.cli("compare", "1h..30m", f"{start}..{end}", "--sql", env={"TZ": "UTC"}).stdout
    since, until = map(int, re.findall(r"\d{19}", sql)[2:])
    assert (since < now * 10**9, until - since) == (True, 1200 * 10**9)


def test_a_hangup_ends_a_command_unless_nohup_says_otherwise(fleet, collector):
    collector.cli("mark", "one")
    tail = ("telemark", "--store", collector.store, "tail")
    with_nohup, without = (
        fleet.start(*tail, preexec_fn=lambda how=how: signal.signal(signal.SIGHUP, how))
        for how in (signal.SIG_IGN, signal.SIG_DFL)
    )
    for process in (with_nohup, without):
        process.wait_for_log("one")
        process.send_signal(signal.SIGHUP)
    without.wait()
    collector.cli("mark", "two")
    with_nohup.wait_for_log("two")


def test_a_closed_pipe_hides_no_hosts_failure(fleet, collector):
    fleet.agent(collector, "web-1", *QUICK_AGENT)
    wait_for(lambda: collector.cli("tune", status=None).returncode == 0)
    reader, writer = os.pipe()
    os.close(reader)
    for command, status in [(["tune"], 0), (["tune", "--host=*", "no=1"], 1), (["capture"], 1)]:
        fleet.start("telemark", "--collector", collector.url, *command, stdout=writer).wait(status)
    for command in (["status"], ["counters"], ["query", ENDLESS + "SELECT i FROM n"]):
        fleet.start("telemark", "--store", collector.store, *command, stdout=writer).wait(0)
    os.close(writer)
    assert re.search(r"outcome +held +rows", collector.cli("capture", status=1).stdout)
    assert re.search(r"held +rows +frames +delay\n", collector.cli("captures", "1").stdout)


def test_a_table_lines_up_across_pages_and_wide_characters(collector):
    name = "CASE i WHEN 1 THEN '日本語' WHEN 1500 THEN '' ELSE 'ab' END AS name"
    sql = f"{ENDLESS} SELECT i * 10 AS i, {name}, 'x' AS z FROM n LIMIT 1500"
    lines = collector.cli("query", sql, env=UTF8).stdout.splitlines()
    assert lines[:3] == ["    i  name    z", "   10  日本語  x", "   20  ab      x"]
    assert lines[1499:] == ["14990  ab      x", "15000          x"]


def test_an_empty_store_gives_empty_results_and_advice(collector):
    for command in ("hosts", "counters"):
        result = collector.cli(command, "--format", "json")
        assert json.loads(result.stdout) == []
        assert "telemark-agent" in result.stderr
    assert "telemark-agent" in collector.cli("plot", "cpu.user", status=1).stderr
    nothing = "SELECT 1 AS a, 2 AS b WHERE 0"
    assert collector.cli("query", "--format", "csv", nothing).stdout == "a,b\n"
    assert collector.cli("query", "--format", "json", nothing).stdout == "[]\n"
    assert "No rows" in collector.cli("query", nothing).stderr


def test_json_and_csv_are_exact(collector):
    sql = (
        "SELECT 9223372036854775807 AS a, 0.1 + 0.2 AS a, -9e999 AS 'a:2', NULL AS b, '' AS c,"
        " 'x,\"y\"' || char(10) AS d, '{\"k\":1}' AS e, x'00ff' AS f"
    )
    values = [2**63 - 1, 0.1 + 0.2, "-Infinity", None, "", 'x,"y"\n', '{"k":1}', "x'00ff'"]
    names = ["a", "a:3", "a:2", "b", "c", "d", "e", "f"]
    expected = [dict(zip(names, values, strict=True))]
    assert collector.query(sql) == query_store(collector.store, sql) == expected
    text = collector.cli("query", sql, "--format", "csv").stdout
    assert list(csv.reader(io.StringIO(text))) == [
        names,
        ["" if value is None else str(value) for value in values],
    ]
    assert ',,"",' in text  # NULL, then empty text.


def test_text_stays_text_in_a_spreadsheet_and_can_be_restored(collector):
    sql = "SELECT '=1+1' AS '@a', '-x', ' +1', '''=1', '''tis', '-5', -5, -0.5"
    header, row = csv.reader(io.StringIO(collector.cli("query", "--format", "csv", sql).stdout))
    assert header[0] == "'@a"
    assert row == ["'=1+1", "'-x", "' +1", "''=1", "'tis", "-5", "-5", "-0.5"]
    hidden = collector.cli("query", "--format", "csv", "SELECT CAST(x'003d31' AS TEXT) AS a")
    assert hidden.stdout == 'a\n"\'\0=1"\n'


def test_a_table_reads_as_people_do(collector):
    sql = (
        "SELECT 1774785600250000000 AS ts, 1500000 AS dur, 7 AS n, '日本' AS name UNION ALL "
        "SELECT NULL, 90000000000, 12345, char(27) || '[2J'"
    )
    assert collector.cli("query", sql, env=UTF8 | {"TZ": "IST-5:30"}).stdout.splitlines() == [
        "ts                           dur      n  name",
        "2026-03-29 17:30:00.250  1.50 ms      7  日本",
        "-                         1m 30s  12345  \\x1b[2J",
    ]


def test_a_long_table_has_one_header_and_every_row(collector):
    lines = collector.cli("query", ENDLESS + "SELECT i FROM n LIMIT 2500").stdout.splitlines()
    assert lines == ["   i", *(f"{i:4}" for i in range(1, 2501))]


def test_a_script_runs_as_an_editor_saved_it_and_stops_at_a_failure(collector):
    script = "\ufeff-- A report.\r\nSELECT ';' AS a;\r\n\r\nselect\r\n 2 AS b\r\n"
    assert collector.cli("query", "--format", "csv", input=script).stdout == 'a\n";"\nb\n2\n'
    script = "SELECT 1 AS a -- Lines end in CR.\r, hex('--\r') AS b; -- Next:\rSELECT 2 AS c\r"
    assert collector.cli("query", "--format", "csv", input=script).stdout == "a,b\n1,2D2D0D\nc\n2\n"
    script = "SELECT 1 AS a; SELECT * FROM hots; SELECT 3"
    result = collector.cli("query", "--format", "csv", input=script, status=1)
    assert result.stdout == "a\n1\n"
    assert re.search("statement 2: .*hosts", result.stderr)


@pytest.mark.parametrize("form", ["table", "csv", "json"])
def test_an_endless_result_streams_and_a_closed_pipe_is_quiet(fleet, collector, form):
    args = ["--collector", collector.url, "--format", form, "query", ENDLESS + "SELECT i FROM n"]
    process = fleet.start("telemark", *args, stdout=subprocess.PIPE)
    assert len(process.popen.stdout.read(200_000)) == 200_000
    process.popen.stdout.close()
    process.wait()
    assert process.log() == ""
    wait_for(lambda: collector.running_queries() == 0)


def test_a_backup_is_for_its_owner_alone(fleet, collector):
    collector.cli("backup", fleet.folder / "copy.db", umask=0)
    assert (fleet.folder / "copy.db").stat().st_mode & 0o777 == 0o600


def test_a_failed_write_is_an_error(fleet, collector):
    with open("/dev/full", "w") as full:
        process = fleet.start("telemark", "--store", collector.store, "status", stdout=full)
    process.wait(1)
    assert "No space left" in process.log()


def test_ctrl_c_stops_the_query_on_the_collector(fleet, collector):
    sql = ENDLESS + "SELECT count(*) FROM n"
    process = fleet.start("telemark", "--collector", collector.url, "query", sql)
    wait_for(lambda: collector.running_queries() == 1)
    process.stop(signal.SIGINT, -signal.SIGINT)
    wait_for(lambda: collector.running_queries() == 0)


def test_a_mark_is_stored_as_it_was_typed(collector):
    text = "it's '); DROP TABLE events; -- \x1b[31m é"
    before = time.time_ns()
    assert collector.cli("mark", "--host", "web-1", text).stdout == ""
    collector.cli("mark", "two", "words")
    first, second = collector.query("SELECT * FROM events ORDER BY ts")
    assert (first["host"], first["class"], first["name"]) == ("web-1", "mark", text)
    assert before <= first["ts"] <= time.time_ns()
    assert (second["host"], second["name"]) == (socket.gethostname(), "two words")
    assert "\x1b" not in collector.cli("tail", "--no-follow").stdout


def test_a_mark_whose_answer_is_lost_is_sent_again_and_stored_once(fleet, collector):
    host, port = collector.url.removeprefix("tcp://").split(":")
    with socket.create_server(("127.0.0.1", 0)) as relay:
        relay.settimeout(PATIENCE)
        url = f"tcp://127.0.0.1:{relay.getsockname()[1]}"
        mark = fleet.start("telemark", "--collector", url, "mark", "once")
        for lose_the_answer in (True, False):
            asked = False
            with relay.accept()[0] as near, socket.create_connection((host, int(port))) as far:
                while data := (sender := select.select([near, far], [], [])[0][0]).recv(4096):
                    asked = asked or b"Publish" in data
                    if lose_the_answer and asked and sender is far:
                        break
                    (far if sender is near else near).sendall(data)
        mark.wait()
    assert collector.query("SELECT name FROM events") == [{"name": "once"}]


def test_hosts_and_status_say_who_is_not_reporting_and_why(fleet, collector):
    source = pack((1, "perf"), (2, "unavailable"), (3, "no PMU here"))
    report(collector, "mute", (8, source), gap(time.time_ns(), "the spool was full"))
    collector.cli("mark", "--host", "laptop", "hello")
    fleet.agent(collector, "web-1", *QUICK_AGENT, "--labels", "job=train")
    leaver = fleet.agent(collector, "web-2", *QUICK_AGENT)
    collector.wait_for_rows("SELECT 1 FROM hosts WHERE host = 'web-2'")
    leaver.stop()

    expected = {"laptop": "no agent", "mute": "silent", "web-1": "live", "web-2": "stopped"}
    wait_for(lambda: {r["host"]: r["state"] for r in json_of(collector, "hosts")} == expected)
    assert re.search(r"web-1 +live .* job=train", collector.cli("hosts", "web-*").stdout)
    assert [row["host"] for row in json_of(collector, "hosts", "web-[!1]")] == ["web-2"]
    assert "did you mean 'laptop'" in collector.cli("hosts", "labtop", status=1).stderr

    for target in (["--collector", collector.url], ["--store", collector.store]):
        text = cli(*target, "status").stdout
        assert re.search(r"perf +unavailable +mute +no PMU here", text)
        assert re.search(r"mute +cpu +- +the spool was full", text)
        status = json.loads(cli(*target, "status", "--format", "json").stdout)
        assert status["summary"]["stopped_hosts"] == 1
        assert status["summary"]["store"] == str(collector.store)
        assert "mute" in [row["host"] for row in status["silent_hosts"]]
        assert "the spool was full" in [row["reason"] for row in status["gaps"]]


def test_counters_and_plot_agree_with_sql(fleet, collector):
    agents = [fleet.agent(collector, host, *QUICK_AGENT) for host in ("web-1", "web-2")]
    collector.wait_for_rows(
        "SELECT count(*) FROM (SELECT host FROM samples WHERE name = 'cpu.idle' GROUP BY host"
        " HAVING count(DISTINCT ts) > 5) HAVING count(*) = 2"
    )
    for agent in agents:
        agent.stop()
    total = collector.value("SELECT value FROM samples WHERE name = 'memory.total'")

    listed = json_of(collector, "counters", "cpu")
    assert {row["name"].split(".")[0] for row in listed} == {"cpu"}
    assert ("cpu.user", "ns", "cumulative") in [(r["name"], r["unit"], r["kind"]) for r in listed]
    (both,) = json_of(collector, "counters", "memory.total", "--since", "1h")
    (one,) = json_of(collector, "counters", "memory.total", "--since", "1h", "--host", "web-1")
    assert (both["value"], one["value"], one["rate"]) == (2 * total, total, None)
    (busiest,) = json_of(collector, "counters", "cpu", "--busiest", "1", "--since", "1h")
    rates = json_of(collector, "counters", "cpu", "--since", "1h")
    assert busiest["rate"] == max(row["rate"] or 0 for row in rates) > 0
    assert re.search(r"cpu\.\w+ +[\d.]+%", collector.cli("counters", "--busiest", "9").stdout)

    assert json_of(collector, "plot", "cpu.idle", "--step", "200ms") == collector.query(
        "SELECT ts, host, tile, rate AS value FROM series('cpu.idle', '200ms', NULL, NULL, 'host')"
        " WHERE rate IS NOT NULL ORDER BY host, ts"
    )
    points = json_of(collector, "plot", "cpu.idle", "--host", "web-2", "--tile", "0")
    assert {(point["host"], point["tile"]) for point in points} == {("web-2", "0")}
    assert {point["value"] for point in json_of(collector, "plot", "memory.total")} == {total}

    chart = collector.cli("plot", "cpu.idle", env={"LC_ALL": "C", "COLUMNS": 50}).stdout
    assert chart.isascii()
    assert "\x1b" not in chart
    assert re.search(r"\* web-1 .*%\s.*\no web-2 ", chart)
    assert max(map(len, chart.splitlines()[2:])) < 50
    for variables, is_coloured in [({}, True), ({"NO_COLOR": "1"}, False)]:
        with Terminal(fleet, "--store", collector.store, "plot", "cpu.idle", env=variables) as tty:
            assert ("\x1b[" in tty.expect("web-2")) == is_coloured

    assert "did you mean 'cpu.idle'" in collector.cli("plot", "cpu.idel", status=1).stderr
    assert "did you mean 'cpu'" in collector.cli("counters", "cpuu", status=1).stderr
    assert "such as cpu." in collector.cli("plot", "cpu", status=1).stderr
    result = collector.cli("plot", "cpu.idle", "--host", "wbe-1", status=1)
    assert "did you mean 'web-1'" in result.stderr
    result = collector.cli("plot", "cpu.idle", "--since", "2h", "--until", "1h")
    assert (result.stdout, "no rate in that time" in result.stderr) == ("", True)


def start_tail(fleet, collector, *args):
    """Gives the process, and a function that gives the rows that it has printed."""
    path = fleet.folder / "tail.json"
    with open(path, "w") as out:
        args = ["--collector", collector.url, "--format", "json", "tail", *args]
        process = fleet.start("telemark", *args, stdout=out)
    return process, lambda: [json.loads(line) for line in path.read_text().split("\n")[:-1]]


def test_tail_shows_everything_once_even_if_late_or_across_a_restart(fleet, collector):
    for text in ("one", "two", "three"):
        collector.cli("mark", text)
    tail, rows = start_tail(fleet, collector, "-n", "2")
    wait_for(rows)
    collector.cli("mark", "four")
    wait_for(lambda: len(rows()) >= 3)
    report(collector, "late", gap(time.time_ns() - 3600 * 10**9, "an hour ago"))
    wait_for(lambda: len(rows()) >= 4)

    collector.stop()
    tail.wait_for_log("still trying")
    collector = fleet.collector(listen=collector.url)
    collector.cli("mark", "five")
    wait_for(lambda: len(rows()) >= 5)
    tail.stop(signal.SIGINT)
    assert [(row["kind"], row["name"]) for row in rows()] == [
        ("mark", "two"),
        ("mark", "three"),
        ("mark", "four"),
        ("gap", "cpu"),
        ("mark", "five"),
    ]


def test_tail_catches_up_on_more_than_one_query_may_sort(fleet):
    collector = fleet.collector("--query-disk", "16MiB")
    collector.cli("mark", "first")
    tail, rows = start_tail(fleet, collector)
    wait_for(rows)
    traces = [fleet.folder / f"{part}.json" for part in range(3)]
    for trace in traces:
        args = {"text": "x" * 1000}
        events = [event("i", f"{trace.stem}-{i}", i, args=args) for i in range(7000)]
        trace.write_text(json.dumps(events))
    os.kill(tail.pid, signal.SIGSTOP)
    for trace in traces:
        collector.cli("import", trace, "--host", f"h{trace.stem}")
        time.sleep(1.1)  # An arrival number stands for a second.
    os.kill(tail.pid, signal.SIGCONT)
    wait_for(lambda: (fleet.folder / "tail.json").read_bytes().count(b"\n") > 21_000)
    if collector.value("SELECT max(arrival) - min(arrival) FROM events") <= 6:
        tail.wait_for_log("--query-disk")  # One query reached over all three.
    assert len(rows()) == len({row["name"] for row in rows()}) == 21_001


def test_tail_starts_afresh_when_the_collector_comes_back_with_another_store(fleet, collector):
    def arrival_of_mark(text):
        collector.cli("mark", text)
        return collector.value("SELECT max(arrival) FROM events")

    collector.cli("mark", "long before")
    early = arrival_of_mark("in the copy")
    collector.cli("backup", fleet.folder / "copy.db")
    wait_for(lambda: arrival_of_mark("later") > early + 1)
    _, rows = start_tail(fleet, collector, "-n", "1")
    wait_for(rows)
    collector.stop()
    fleet.collector(store=fleet.folder / "copy.db", listen=collector.url)
    wait_for(lambda: len(rows()) > 1)
    assert [row["name"] for row in rows()] == ["later", "in the copy"]


def test_tail_shows_a_process_start_and_then_exit(fleet, collector):
    _, rows = start_tail(fleet, collector, "-n", "10000")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:

        def its_rows():
            return [(row["kind"], row["name"]) for row in rows() if row["pid"] == child.pid]

        fleet.agent(collector, "web-1", "--sources", "process", "--intervals", "process=50ms")
        wait_for(its_rows)
    wait_for(lambda: len(its_rows()) > 1)
    assert its_rows() == [("start", "cat"), ("exit", "cat")]
    table = collector.cli("tail", "--no-follow").stdout
    assert ('"ppid"' in table, 'cgroup"' in table) == (True, False)


def test_tail_of_a_counter_gives_each_sample_once(fleet, collector):
    agent = fleet.agent(collector, "web-1", *QUICK_AGENT)
    collector.wait_for_rows("SELECT 1 FROM samples WHERE name = 'memory.total'")
    _, rows = start_tail(fleet, collector, "memory.total", "-n", "1")
    wait_for(lambda: len(rows()) > 15)
    agent.stop()
    stored = collector.query(
        "SELECT ts, host, name, tile, value FROM samples"
        f" WHERE name = 'memory.total' AND ts >= {rows()[0]['ts']} ORDER BY ts"
    )
    wait_for(lambda: len(rows()) >= len(stored))
    assert rows() == stored


def test_tail_ends_when_its_reader_does(fleet, collector):
    collector.cli("mark", "one")
    tail = fleet.start("telemark", "--store", collector.store, "tail", stdout=subprocess.PIPE)
    assert tail.popen.stdout.readline().startswith(b"ts ")
    tail.popen.stdout.close()
    tail.wait()
