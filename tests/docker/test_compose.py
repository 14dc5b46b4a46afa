"""docker/compose.yaml and docker/agent.yaml on a real engine. The tests share one fleet."""

import json
import os
import re
import socket
import ssl
import subprocess
from pathlib import Path
from urllib.request import Request, urlopen

import pytest

from engine import ROOT, Project, docker, inspect, unique_name
from support import wait_for

STAGES = {"host-a": "produce", "host-b": "sort", "host-c": "check"}
PIPELINE_HOSTS = "host GLOB 'host-[abc]'"
USER = 7470
NET_ADMIN = 1 << 12
IPC_LOCK = 1 << 14
KNOWS_PERFMON = int(docker("version", "--format={{.Server.Version}}").split(".")[0]) >= 23
CAPABILITY, CAPABILITY_BIT = ("PERFMON", 1 << 38) if KNOWS_PERFMON else ("SYS_ADMIN", 1 << 21)


@pytest.fixture(scope="module")
def image():
    name = unique_name()
    yield name
    subprocess.run(["docker", "rmi", name], capture_output=True, check=False)


@pytest.fixture(scope="module")
def fleet(image):
    project = Project(
        "docker/compose.yaml",
        TMK_IMAGE=image,
        TMK_BASE=os.environ["TMK_BASE"],
        TMK_CAPABILITY=CAPABILITY,
        TMK_PORT="0",
        TMK_HTTP_PORT="0",
    )
    try:
        project.compose("up", "--build", "-d")
        wait_for_batch(project, 1)
        yield project
    finally:
        project.remove()


def newest_batches(fleet):
    rows = fleet.query(f"""SELECT host, max(args ->> 'batch') AS batch FROM spans
                           WHERE {PIPELINE_HOSTS} AND category = 'pipeline' GROUP BY host""")
    return dict.fromkeys(STAGES, 0) | {row["host"]: row["batch"] or 0 for row in rows}


def wait_for_batch(fleet, number):
    wait_for(lambda: min(newest_batches(fleet).values()) >= number, f"batch {number} of each host")


def state_of(fleet, host, source):
    return fleet.value(f"SELECT state FROM sources WHERE host = '{host}' AND source = '{source}'")


def privileges(container):
    """The user and the capabilities of its first process."""
    status = Path(f"/proc/{inspect(container)['State']['Pid']}/status").read_text()
    fields = dict(line.split(":", 1) for line in status.splitlines())
    return {int(uid) for uid in fields["Uid"].split()}, int(fields["CapEff"], 16)


def assert_nothing_is_lost(fleet):
    """Every span and reading from the start until now is stored, once."""
    now = fleet.value("SELECT now()")
    caught_up = f"""SELECT count(DISTINCT host) = 3 FROM spans WHERE {PIPELINE_HOSTS}
                    AND name IN ('produce', 'sort', 'check') AND ts > {now}"""
    wait_for(lambda: fleet.value(caught_up), "new spans from each host")

    # The pipeline numbers its batches, which Telemark knows nothing of.
    last = min(newest_batches(fleet).values())
    stored = f"""SELECT host, name, count(*) AS spans, count(DISTINCT args ->> 'batch') AS batches
                 FROM spans WHERE {PIPELINE_HOSTS} AND args ->> 'batch' BETWEEN 1 AND {last}
                 GROUP BY 1, 2 ORDER BY 1"""
    whole = [{"host": h, "name": n, "spans": last, "batches": last} for h, n in STAGES.items()]
    # The newest batch goes first, and the backlog follows.
    wait_for(lambda: fleet.query(stored) == whole, f"batches 1 to {last} of each stage")

    # A busy machine makes an agent skip readings or overrun its ring. Neither is delivery's loss.
    gaps = f"""SELECT * FROM gaps WHERE {PIPELINE_HOSTS} AND source != 'sched'
               AND reason NOT GLOB '*the agent was stalled*' AND reason != 'the source was stuck'"""
    wait_for(lambda: fleet.query(gaps) == [], "the gaps to close")
    readings = fleet.query(f"""
        SELECT count(*) AS stored, count(DISTINCT ts) AS different,
               (max(ts) - min(ts)) / 1e9 AS seconds,
               (SELECT total(count) FROM gaps g
                WHERE g.host = s.host AND source = 'memory') AS missed
        FROM samples s WHERE {PIPELINE_HOSTS} AND name = 'memory.total' GROUP BY host""")
    assert len(readings) == 3
    for row in readings:
        assert row["stored"] == row["different"]
        assert row["stored"] + row["missed"] >= int(row["seconds"]), row


def test_three_hosts_report_and_flows_join_them(fleet):
    listed = fleet.compose("exec", "-T", "collector", "telemark", "hosts")
    assert re.findall(r"^(\S+) .*\blive\b", listed, re.MULTILINE) == list(STAGES)
    hops = fleet.query("""
        SELECT DISTINCT a.host AS source, b.host AS target
        FROM (SELECT head, tail FROM links WHERE kind = 'execution' LIMIT 5) AS link
        CROSS JOIN spans a ON a.id = tail CROSS JOIN spans b ON b.id = head""")
    assert hops
    assert {tuple(hop.values()) for hop in hops} <= {("host-a", "host-b"), ("host-b", "host-c")}


def test_containers_have_no_more_than_they_need(fleet):
    collector = fleet.container("collector")
    assert privileges(collector) == ({USER}, 0)
    assert inspect(collector)["State"]["Health"]["Status"] == "healthy"
    published = inspect(collector)["NetworkSettings"]["Ports"].values()
    assert [port["HostIp"] for ports in published for port in ports] == ["127.0.0.1"] * 2
    for host in STAGES:
        container = fleet.container(host)
        assert privileges(container) == ({USER}, CAPABILITY_BIT | IPC_LOCK)
        assert not inspect(container)["HostConfig"]["PortBindings"]
        shared = docker("exec", container, "ls", "/etc/telemark/credentials")
        assert shared.split() == ["agent.token", "ca.pem"]


def test_the_image_adds_little_to_its_base(fleet, image):
    assert inspect(image)["Size"] - inspect(os.environ["TMK_BASE"])["Size"] < 25e6


def test_the_collector_wants_a_token(fleet):
    without = ["env", "-u", "TELEMARK_TOKEN_FILE", "telemark", "status"]
    with pytest.raises(AssertionError, match="--token-file"):
        docker("exec", fleet.container("collector"), *without)


def test_an_agent_runs_without_capabilities(fleet, image):
    container = docker(
        *("run", "-d", "--cap-drop=ALL", "--security-opt=no-new-privileges", "--hostname=plain"),
        f"--network={fleet.name}_telemetry",
        f"--volume={fleet.name}_credentials:/c:ro",
        *(image, "start-agent", "--collector=tls+tcp://collector:7470", "--sched=ring"),
        *("--tls-ca=/c/ca.pem", "--token-file=/c/agent.token"),
    ).strip()
    try:
        wait_for(lambda: state_of(fleet, "plain", "cpu") == "ok", "its first readings")
        wait_for(lambda: state_of(fleet, "plain", "sched") == "unavailable", "its complaint")
        assert privileges(container) == ({USER}, 0)
        docker("stop", container)
        assert fleet.value("SELECT state FROM hosts WHERE host = 'plain'") == "stopped"
    finally:
        docker("rm", "-f", container)


def test_a_host_that_is_cut_off_comes_back_with_nothing_lost(fleet):
    network, host = f"{fleet.name}_telemetry", fleet.container("host-b")
    docker("network", "disconnect", network, host)
    try:
        state = "SELECT state FROM hosts WHERE host = 'host-b'"
        wait_for(lambda: fleet.value(state) == "silent", "the silence")
        newest = newest_batches(fleet)
        assert newest["host-c"] > newest["host-b"], "it should go on sorting, unheard"
    finally:
        docker("network", "connect", network, host)
    assert_nothing_is_lost(fleet)


def test_the_collector_is_killed_and_recreated_with_nothing_lost(fleet):
    old = fleet.container("collector")
    docker("rm", "--force", old)  # SIGKILL.
    fleet.compose("up", "-d", "collector")
    new = fleet.container("collector")
    assert new != old
    wait_for(lambda: inspect(new)["State"]["Health"]["Status"] == "healthy", "the health check")
    assert_nothing_is_lost(fleet)
    fleet.telemark("check")


def test_the_page_is_served_and_its_address_is_printed(fleet):
    assert "The page is at https://localhost:" in fleet.compose("logs", "collector")
    clients = "/var/lib/telemark/access/clients"
    ca, token = (
        fleet.compose("exec", "-T", "collector", "cat", f"{clients}/{name}")
        for name in ("ca.pem", "reader.token")
    )
    address = fleet.compose("port", "collector", "7471").strip()
    headers = {"Authorization": f"Bearer {token.strip()}"}
    context = ssl.create_default_context(cadata=ca)
    with urlopen(
        Request(f"https://{address}/query", b"SELECT 1 AS a", headers), context=context
    ) as rows:
        assert json.load(rows) == [{"a": 1}]
    with urlopen(f"https://{address}/cookbook.md", context=context) as cookbook:
        assert cookbook.read() == (ROOT / "docs/cookbook.md").read_bytes()


def test_why_finds_the_planted_slowdown(fleet):
    page = (ROOT / "docs/docker.md").read_text()
    command = re.search(r"^\$ docker compose .* exec collector telemark (why .*)", page, re.M)[1]
    assert state_of(fleet, "host-b", "sched") == "partial"
    ran = "SELECT count(DISTINCT pid) FROM sched WHERE host = 'host-b' AND comm = 'gzip'"
    wait_for(lambda: fleet.value(ran) >= 3, "gzip to have run thrice")

    answer = json.loads(fleet.telemark("--format=json", *command.split()))
    print(fleet.telemark(*command.split()))
    first = answer["rows"][0]
    assert (first["cause"], first["host"]) == ("preempted", "host-b")
    assert re.match("'sort' is slow [^,]*host-b [^,]*preempted", answer["verdict"])
    # On a busy machine, programs outside the container take too much of the wait for a subject.
    assert "Its CPU went to gzip" in first["evidence"]

    named = """SELECT name FROM spans UNION SELECT category FROM spans UNION SELECT name FROM events
               UNION SELECT key FROM spans, json_each(args) UNION SELECT comm FROM sched
               UNION SELECT labels FROM hosts"""
    names = " ".join(str(row["name"]) for row in fleet.query(named))
    assert not re.search("slow|plant|hog|compete|noisy", names)


def test_the_agents_container_watches_its_host(fleet, image, tmp_path):
    credentials, sockets = tmp_path / "credentials", tmp_path / "sockets"
    collector = fleet.container("collector")
    docker("cp", f"{collector}:/etc/telemark/credentials", str(credentials))
    credentials.chmod(0o755)
    (credentials / "agent.token").chmod(0o644)
    sockets.mkdir()
    sockets.chmod(0o777)
    agent = Project(
        "docker/agent.yaml",
        TMK_IMAGE=image,
        TMK_CAPABILITY=CAPABILITY,
        TMK_CREDENTIALS=str(credentials),
        TMK_SOCKET_DIR=str(sockets),
        TELEMARK_COLLECTOR=f"tls+tcp://{docker('port', collector, '7470').strip()}",
    )
    name = socket.gethostname()
    here = f"host = '{name}'"
    try:
        agent.compose("up", "-d")
        wait_for(lambda: state_of(fleet, name, "sched") == "ok", "the host's whole schedule")
        assert privileges(agent.container("agent")) == (
            {USER},
            CAPABILITY_BIT | IPC_LOCK | NET_ADMIN,
        )

        def tiles(counter):
            sql = f"SELECT tile, value FROM samples WHERE {here} AND name = '{counter}'"
            return {row["tile"]: row["value"] for row in fleet.query(sql)}

        bridge = "br-" + inspect(f"{fleet.name}_telemetry")["Id"][:12]
        wait_for(lambda: bridge in tiles("net.rx_bytes"), "an interface that only the host has")
        root = os.statvfs("/")
        assert wait_for(lambda: tiles("filesystem.size"))["/"] == root.f_blocks * root.f_frsize

        with subprocess.Popen(["sh", "-c", "exit 42"]) as outsider:
            ended = f"""SELECT max(args ->> 'exit_code') FROM spans
                        WHERE {here} AND kind = 'process' AND pid = {outsider.pid}"""
        assert wait_for(lambda: fleet.value(ended), "a process of the host's") == 42

        fleet.telemark("capture", "--host", name, "--before", "1s")
        assert fleet.value(f"SELECT count(*) FROM sched WHERE {here} AND pid = {os.getpid()}") > 0

        mount = f"--volume={sockets}:/run/telemark"
        docker("run", "--rm", "--network=none", mount, image, "telemark-example-allocator")
        wait_for(lambda: tiles("heap.used"), "a program in another container")
    finally:
        agent.remove()
