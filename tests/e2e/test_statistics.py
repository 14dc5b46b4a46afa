"""What the daemons report of themselves: statistics, memory by owner and the profile."""

import json
import re
import signal
import socket

import pytest

from support import cli, query_store, run, wait_for

HEADING = r"telemark-stats/1 \d{4}-\d\d-\d\dT[\d:.]+Z \S+:\d+"
QUICK = ("--sources", "cpu,memory", "--interval", "50ms", "--publish-interval", "100ms")


@pytest.fixture(params=["agent", "collector"])
def start(request, fleet):
    """Starts either daemon, and gives it once it has done some work, which `work` repeats. `span`
    is the category and name that such work has in a profile."""

    def collector(*args, **options):
        daemon = fleet.collector(*args, **options)
        daemon.work = lambda: daemon.query("SELECT 1")
        daemon.span = ("query", "run")
        daemon.work()
        return daemon

    def agent(*args, **options):
        server = fleet.collector()
        daemon = fleet.agent(server, "web-1", *QUICK, *args, **options)
        sql = "SELECT count(*) FROM samples WHERE name GLOB 'memory.total'"

        def work():
            before = server.value(sql)
            wait_for(lambda: server.value(sql) > before)

        server.wait_for_rows("SELECT 1 FROM streams WHERE name = 'memory.total'")
        daemon.work = work
        daemon.span = ("source", "memory")
        return daemon

    return collector if request.param == "collector" else agent


@pytest.fixture
def path(fleet):
    return fleet.folder / "report"


def reports(path):
    return re.split(HEADING, path.read_text())[1:]


def report_of_three_queries(fleet, path, *args):
    """Two of them succeed."""
    collector = fleet.collector("--stats-dest", f"file:{path}", *args)
    collector.query("SELECT 1")
    collector.query("SELECT 2")
    collector.cli("query", "SELECT * FROM nowhere", status=None)
    collector.stop()
    [report] = reports(path)
    return report


def test_full_is_the_tree(fleet, path):
    report = report_of_three_queries(fleet, path)
    assert re.search(r"\n  query:\n    queries: 3\n    failures: 1\n", report)
    method = "\n  method Query/Sql:\n    started: 3\n    open: 0\n    code ok:\n      calls: 2\n"
    assert method in report
    assert int(re.search(r"\n  process:\n(?:    .*\n)*?    rss: (\d+)", report)[1]) > 1 << 20


def test_agg_sums_siblings(fleet, path):
    flags = ["--stats-format", "agg", "--stats-filter", "method.started,calls"]
    report = report_of_three_queries(fleet, path, *flags)
    assert report == "\n  method*:\n    started: 3\n    code*:\n      calls: 3\n"


def test_summary_is_one_line(fleet, path):
    flags = ["--stats-format", "summary", "--stats-filter", " Query.Q*IES , fail?res"]
    assert report_of_three_queries(fleet, path, *flags) == " query*:{queries:3 failures:1}\n"


def test_a_filter_that_picks_nothing_is_told(start, path):
    daemon = start("--stats-dest", f"file:{path}", "--stats-filter", "rsss")
    daemon.stop()
    assert "no counter matches --stats-filter rsss" in daemon.log()
    assert reports(path) == ["\n"]


def test_the_agent_counts_what_the_collector_stores(fleet, collector, path):
    agent = fleet.agent(collector, "web-1", *QUICK, "--stats-dest", f"file:{path}")
    collector.wait_for_rows("SELECT 1 FROM store WHERE batches > 2")
    agent.stop()
    [report] = reports(path)
    frames = collector.value("SELECT count(*) FROM samples WHERE name = 'memory.total'")
    assert f"\n  source memory:\n    reads: {frames}\n" in report
    assert f"\n    delivered: {collector.value('SELECT batches FROM store')}\n" in report


def test_the_default_trigger_is_the_exit_and_stdout_has_only_the_report(start, path):
    with path.open("w") as stdout:
        daemon = start("--stats-dest", "stdout", "--stats-filter", "process.threads", stdout=stdout)
    assert path.read_text() == ""
    daemon.stop()
    assert re.fullmatch(HEADING + r"\n  process:\n    threads: [1-9]\d*\n", path.read_text())


def test_a_signal_reports_once_and_a_reload_changes_the_format(start, fleet, path):
    config = fleet.folder / "daemon.conf"
    config.touch()
    flags = ["--stats-dest", f"file:{path}", "--stats-trigger", "signal:WINCH", "--config", config]
    daemon = start(*flags)
    daemon.send_signal(signal.SIGWINCH)
    assert "\n  process:\n" in wait_for(lambda: reports(path))[0]
    config.write_text("stats-format = summary\nstats-filter = process.threads\n")
    daemon.send_signal(signal.SIGHUP)
    daemon.wait_for_log("reloaded")
    daemon.send_signal(signal.SIGWINCH)
    wait_for(lambda: len(reports(path)) > 1)
    daemon.stop()
    _, second = reports(path)
    assert re.fullmatch(r" process\*:\{threads:\d+\}\n", second)


def test_a_timer_reports_again_and_again_over_udp(start):
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.settimeout(60)
        address = f"udp:127.0.0.1:{listener.getsockname()[1]}"
        start("--stats-dest", address, "--stats-trigger", "timer:200ms")
        whole = []
        text = ""
        while len(whole) < 3:
            datagram = listener.recv(65536)
            assert len(datagram) <= 1400
            mark = re.match(rf"# ({HEADING}) part (\d+)/(\d+)\n", datagram.decode())
            text += datagram.decode()[mark.end() :]
            if mark[2] == mark[3]:
                assert text.startswith(mark[1]) and text.count("\n  process:\n") == 1
                whole.append(text)
                text = ""
    times = [int(re.search(r"cpu_time: (\d+)", report)[1]) for report in whole]
    assert times[0] < times[2]


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--stats-dest stdot", "expected stdout, stderr, file:PATH or udp:"),
        ("--stats-dest udp:", "expected stdout, stderr, file:PATH or udp:"),
        ("--memtrack-dest file:missing/report", "--memtrack-dest: cannot write 'missing/report'"),
        ("--stats-trigger hourly", "expected exit, timer:DURATION or signal:NAME"),
        ("--stats-trigger :", "expected exit, timer:DURATION or signal:NAME"),
        ("--stats-trigger timer:1ms", "from 10ms to 1d"),
        ("--stats-dest stdout --stats-trigger signal:USR2", "debug-signal"),
        ("--profile-mode log --profile-file missing/p.json", "check --profile-file"),
    ],
)
def test_a_mistake_stops_the_start(fleet, flags, complaint):
    place = ["--store", "store.db", "--listen", "tcp://127.0.0.1:0", "--http", "off"]
    result = run("telemark-collector", *place, *flags.split(), status=2, cwd=fleet.folder)
    assert complaint in result.stderr


def owners(report):
    found = re.findall(r"^ *(.+?): size: +(\d+) / +(\d+)", report, re.MULTILINE)
    return {name: (int(size), int(peak)) for name, size, peak in found}


def test_memtrack_reports_on_the_debug_signal_and_at_exit(start, fleet, path):
    profile = ["--profile-mode", "log", "--profile-log-size", "1MiB"]
    daemon = start("--memtrack-dest", f"file:{path}", *profile, cwd=fleet.folder)
    daemon.send_signal(signal.SIGUSR2)
    held = owners(wait_for(path.read_text))
    assert held["profile log"] == (1 << 20, 1 << 20)
    assert held["TOTAL resident"][1] >= held["sqlite"][1] > 0
    peaks = [peak for _, peak in held.values()][1:]
    assert peaks == sorted(peaks, reverse=True)
    daemon.stop()
    assert path.read_text().count("telemark-memtrack/1 ") == 2


def test_memtrack_keeps_the_peak_of_what_was_given_back(fleet, path):
    collector = fleet.collector("--memtrack-dest", f"file:{path}")
    collector.cli("query", "SELECT zeroblob(300000)", "--format", "csv")
    collector.stop()
    size, peak = owners(path.read_text())["query results"]
    assert size == 0 and peak >= 300_000


def events(path, phase, span):
    found = json.loads(path.read_text())["traceEvents"]
    return [e for e in found if e["ph"] == phase and (e["cat"], e["name"]) == span]


@pytest.mark.parametrize("mode", ["accum", "log"])
def test_the_debug_signal_dumps_the_profile_of_each_mode(start, path, mode):
    daemon = start("--profile-mode", mode, "--profile-file", path)
    daemon.work()
    daemon.send_signal(signal.SIGUSR2)
    daemon.wait_for_log("wrote the profile")
    totals, spans = events(path, "i", daemon.span), events(path, "X", daemon.span)
    assert (bool(totals), bool(spans)) == (mode == "accum", mode == "log")


def test_the_profile_is_written_at_exit_and_imports(start, fleet):
    daemon = start("--profile-mode", "accum,log", cwd=fleet.folder)
    daemon.work()
    daemon.stop()
    profile = fleet.folder / f"telemark_{socket.gethostname()}_{daemon.pid}.json"
    store = fleet.folder / "profile.db"
    cli("import", profile, "--store", store)
    [totals] = events(profile, "i", daemon.span)
    sql = "SELECT count(*) AS count, sum(dur) AS total_ns, max(dur) AS max_ns FROM spans"
    sql += " WHERE category = '{}' AND name = '{}'".format(*daemon.span)
    assert totals["args"]["count"] >= 2
    assert query_store(store, sql) == [totals["args"]]


def test_a_small_log_keeps_the_newest_spans(fleet, path):
    flags = ["--profile-mode", "accum,log", "--profile-log-size", "1KiB", "--profile-file", path]
    collector = fleet.collector(*flags)
    for _ in range(40):
        collector.query("SELECT 1")
    collector.cli("mark", "last")
    collector.stop()
    assert len([e for e in json.loads(path.read_text())["traceEvents"] if e["ph"] == "X"]) == 32
    assert events(path, "X", ("writer", "commit"))
    assert events(path, "i", ("query", "run"))[0]["args"]["count"] == 40
    assert events(path, "i", ("profile", "dump"))[0]["args"]["overwritten"] > 8


def test_nothing_is_reported_unless_asked(start, fleet):
    daemon = start(cwd=fleet.folder)
    daemon.send_signal(signal.SIGUSR2)
    daemon.work()
    daemon.stop()
    assert not re.search("telemark-(stats|memtrack)/", daemon.log())
    assert not list(fleet.folder.glob("*.json"))


def test_the_main_thread_sleeps_between_reports(start, path):
    daemon = start("--stats-dest", f"file:{path}", "--stats-trigger", "timer:100ms")
    wait_for(lambda: len(reports(path)) >= 10)
    with open(f"/proc/{daemon.pid}/task/{daemon.pid}/io") as counts:
        reads = int(re.search(r"syscr: (\d+)", counts.read())[1])
    assert reads < 1000 + 100 * len(reports(path))
