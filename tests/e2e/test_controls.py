"""The log, the signals and the reload of a running daemon."""

import re
import resource
import shutil
import signal
import ssl

import pytest

from secured import Access
from support import cli, run, wait_for

TOKEN = "tmk_" + "5a" * 24

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


@pytest.fixture
def config(fleet):
    path = fleet.folder / "daemon.conf"
    path.touch()
    return path


@pytest.fixture(params=["agent", "collector"])
def daemon(request, fleet, config):
    """Either daemon, running on `config`. Its provoke() makes it log at debug."""
    if request.param == "collector":
        collector = fleet.collector("--config", config)
        collector.provoke = lambda: collector.query("SELECT 1")
        return collector
    collector = fleet.collector()
    agent = fleet.agent(collector, "web-1", "--config", config, "--sources", "cpu")
    flush = "telemark.v1.Admin/Flush"
    agent.provoke = lambda: wait_for(lambda: collector.call(flush).get("answers"))
    agent.provoke()
    return agent


def signal_and_wait(daemon, number, pattern, read=None):
    """Gives what it has logged since the signal."""
    read = read or daemon.log
    before = len(read())
    daemon.send_signal(number)
    wait_for(lambda: re.search(pattern, read()[before:]), pattern)
    return read()[before:]


def reload(daemon, config=None, text=None):
    if config:
        config.write_text(text)
    return signal_and_wait(daemon, signal.SIGHUP, "reloaded.*\n")


def logs_at_debug(daemon):
    before = len(daemon.log())
    daemon.provoke()
    return " debug " in daemon.log()[before:]


def test_the_debug_signal_switches_debug_logging_on_and_off(daemon, config):
    reload(daemon, config, "log-data-size = 4")
    assert not logs_at_debug(daemon)
    signal_and_wait(daemon, signal.SIGUSR2, "debug logging is on")
    reload(daemon)
    assert logs_at_debug(daemon)
    signal_and_wait(daemon, signal.SIGUSR2, "debug logging is off")
    assert not logs_at_debug(daemon)


def test_the_debug_signal_can_be_another_and_one_without_a_use_is_harmless(fleet):
    collector = fleet.collector("--debug-signal", "WINCH")
    signal_and_wait(collector, signal.SIGUSR2, "USR2 has no use")
    signal_and_wait(collector, signal.SIGWINCH, "debug logging is on")


def test_a_signal_has_one_use(fleet):
    flags = ["--state", fleet.folder, "--collector", f"ipc://{fleet.folder}/nobody"]
    clash = run("telemark-agent", *flags, "--debug-signal", "USR1", status=2).stderr
    assert "USR1 is wanted both for --debug-signal and for --release-signal" in clash
    assert "no other use" in run("telemark-agent", *flags, "--debug-signal", "HUP", status=2).stderr


def test_a_reload_applies_what_it_can_and_names_the_rest(daemon, config):
    log = reload(daemon, config, "log-level=debug\r\nlog-data-size=4\r\ndebug-signal=ALRM\r\n")
    assert "changed log-level: info -> debug" in log
    assert "debug-signal needs a restart" in log and "changed debug-signal" not in log
    assert logs_at_debug(daemon)
    log = reload(daemon, config, "")
    assert "changed log-level: debug -> info" in log and "restart" not in log
    assert not logs_at_debug(daemon)


def test_variables_still_win_after_a_reload_and_a_secret_one_is_not_missed(fleet, config):
    env = {"TELEMARK_CLICKHOUSE_AUTH": "user:password", "TELEMARK_KEEP_TIMELINE": "2d"}
    collector = fleet.collector("--config", config, env=env)
    log = reload(collector, config, "keep-timeline = 3d\nkeep-samples = 5d")
    assert "keep-samples: 14d -> 5d" in log
    assert "keep-timeline" not in log and "restart" not in log


def test_a_bad_config_changes_nothing(daemon, config, fleet):
    reload(daemon, config, "log-level-trigger = error")
    good = "log-level = debug\nlog-data-size = 4\n"
    for bad, cause in [
        ("log-message-size = lots", "line 3"),
        (f"log-file = {fleet.folder}/missing/log", "cannot open the log"),
        (f"token-file = {fleet.folder}/missing\ntls-key = {fleet.folder}/missing", "token|--tls"),
    ]:
        assert re.search(f"nothing has changed: .*({cause})", reload(daemon, config, good + bad))
        assert not logs_at_debug(daemon)
    assert "changed log-level: info -> debug" in reload(daemon, config, good)


def test_the_log_is_reopened_even_while_the_config_is_bad(daemon, config, fleet):
    log, old = fleet.folder / "log", fleet.folder / "log.1"

    def read():
        return log.read_text() if log.exists() else ""

    config.write_text(f"log-file = {log}")
    signal_and_wait(daemon, signal.SIGHUP, "reloaded", read)
    for text, outcome in [(f"log-file = {log}", "info  reloaded"), ("nonsense", "not reloaded")]:
        log.rename(old)
        rotated = old.read_text()
        config.write_text(text)
        signal_and_wait(daemon, signal.SIGHUP, outcome, read)
        assert old.read_text().count("reloaded") == rotated.count("reloaded")


def test_a_long_message_is_cut_between_characters(fleet, config):
    collector = fleet.collector("--config", config, "--log-level", "debug")
    reload(collector, config, "log-message-size = 100")
    for padding in ("", "x", "xx"):
        collector.query(f"SELECT '{padding}{'€' * 40}'")
    lines = re.findall(r"debug (query from .*)\.\.\. \(\d+ more bytes\)\n", collector.log())
    assert len(lines) == 3 and all(98 <= len(line.encode()) <= 100 for line in lines)
    assert all(line.endswith("€") for line in lines)


def dumps(log, what):
    found = re.findall(rf"{what}[^,]*, (\d+) bytes: ([0-9a-f]+)(\.\.\.)?\n", log)
    return [(int(size), bytes.fromhex(shown), bool(more)) for size, shown, more in found]


def test_payloads_are_dumped_up_to_the_size(fleet):
    collector = fleet.collector("--log-level", "debug", "--log-data-size", "12")
    collector.query("SELECT 1 AS a_long_name")
    assert dumps(collector.log(), "got telemark.v1.Query/Sql")[0][1:] == (b"\n\x17SELECT 1 A", True)
    assert dumps(collector.log(), "answered telemark.v1.Query/Sql")


def test_at_trace_calls_are_logged_without_their_bytes(fleet):
    collector = fleet.collector("--log-level", "trace")
    collector.query("SELECT 1")
    assert re.search(r"trace got telemark.v1.Query/Sql from \S+, \d+ bytes\n", collector.log())


def test_no_dump_or_message_shows_a_token(fleet):
    access = Access(fleet)
    flags = ["--log-level", "trace", "--log-data-size", "1M"]
    collector = access.collector(*flags)
    agent = access.agent(collector, "web-1", "--sources", "cpu", *flags)
    collector.wait_for_rows(f"SELECT '{TOKEN}' FROM hosts")
    agent.stop()
    assert any(b"web-1" in shown for _, shown, _ in dumps(agent.log(), "sent telemark.v1.Ingest"))
    assert dumps(agent.log(), "got an answer to telemark.v1.Ingest")
    log = agent.log() + collector.log()
    hidden = "tmk_" + "*" * 48
    assert hidden in log and hidden.encode().hex() in log
    for token in (TOKEN, access.token("agent"), access.token("admin")):
        assert token[4:20] not in log and token[4:20].encode().hex() not in log


def test_a_reload_changes_the_limits_on_queries(fleet, config):
    collector = fleet.collector("--config", config)
    large = "SELECT length(printf('%.*c', 60000000, 'x') || random())"
    assert collector.value(large) > 60_000_000
    reload(collector, config, "query-memory = 32M")
    assert "--query-memory" in collector.cli("query", large, status=1).stderr
    reload(collector, config, "query-timeout = 50ms")
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) FROM n"
    assert "within 50ms" in collector.cli("query", endless, status=1).stderr


def test_a_reload_changes_retention(fleet, config):
    collector = fleet.collector("--config", config)
    collector.cli("mark", "first")
    assert collector.value("SELECT count(*) FROM events") == 1
    reload(collector, config, "keep-timeline = 1s\ncompact-after = 0")
    collector.wait_for_rows("SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM events)")


def test_a_reload_changes_the_limit_on_series(fleet, config):
    config.write_text("max-host-series = 1")
    collector = fleet.collector("--config", config)
    fleet.agent(
        collector, "web-1", "--sources", "cpu", "--interval=50ms", "--publish-interval=50ms"
    )
    collector.wait_for_rows("SELECT 1 FROM gaps WHERE reason LIKE '%max-host-series%'")
    reload(collector, config, "")
    collector.wait_for_rows("SELECT 1 FROM samples WHERE name = 'cpu.user'")


def test_a_reload_changes_what_a_crash_does(daemon, config):
    reload(daemon, config, "error-signals = none")
    daemon.stop(signal.SIGABRT, -signal.SIGABRT)
    assert "crashed" not in daemon.log()


def test_an_agent_reads_its_token_and_authority_again(fleet):
    access, other = Access(fleet), Access(fleet, folder="other")
    collector = access.collector()
    agent = other.agent(collector, "web-1", "--sources", "cpu", "--publish-interval", "50ms")
    agent.wait_for_log("TLS handshake failed")
    shutil.copy(access.ca, other.ca)
    reload(agent)
    collector.wait_for_log("token")
    assert collector.query("SELECT host FROM hosts WHERE host = 'web-1'") == []
    shutil.copy(access.token_file("agent"), other.token_file("agent"))
    reload(agent)
    collector.wait_for_rows("SELECT 1 FROM samples WHERE name = 'cpu.user'")


def test_the_collector_reads_its_certificate_again_and_keeps_its_connections(fleet):
    access = Access(fleet)
    collector = access.collector()
    address = ("127.0.0.1", int(collector.url.rpartition(":")[2]))
    with access.connect(collector, "admin") as connection:
        old = ssl.get_server_certificate(address)
        cli("secure", "--access", access.folder, "new.example.org")
        assert "info  reloaded" in reload(collector)
        ssl.get_server_certificate(address)  # nng was waiting for this one already.
        new = ssl.get_server_certificate(address)
        assert new != old and new in (access.folder / "collector.pem").read_text()
        assert connection.call("telemark.v1.Admin/Status").response().text(1)
    (access.folder / "collector.key").write_text("damaged")
    assert "nothing has changed" in reload(collector)
    assert collector.value("SELECT 1") == 1
