"""Telemark as an operator installs it. The tests follow one host through its life, in order."""

import json
import os
import re
import shutil
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import ROOT, wait_for

DAEMONS = "telemark-agent telemark-collector"
APT = "DEBIAN_FRONTEND=noninteractive apt-get -qq --no-install-recommends"
NOBODY = "setpriv --reuid=nobody --regid=nogroup --clear-groups"
CONFIG = "/etc/telemark/telemark-agent.conf"
STATE = "/var/lib/telemark/collector"

# systemd may write the container's own cgroups, which are all that its namespace shows.
BOOT = """
until [ -e /boot-now ]; do sleep 0.1; done
if [ -d /sys/fs/cgroup/systemd ]; then tree=/sys/fs/cgroup/systemd; else tree=/sys/fs/cgroup; fi
mount -o remount,bind,rw $tree && mount --make-rshared / &&
  exec /lib/systemd/systemd --unit=basic.target
"""
FOR_SYSTEMD = [
    *("--cap-add=SYS_ADMIN", "--cap-add=SYS_PTRACE", "--security-opt=apparmor=unconfined"),
    *("--cgroupns=private", "--env=container=docker", "--tmpfs=/run", "--tmpfs=/run/lock"),
    *("--tmpfs=/home/data:size=3m", "--tmpfs=/tmp/scratch:size=5m"),
]

PROGRAM = """
#include <telemark.h>

int main(void)
{
    tmk_init_args args = TMK_INIT_DEFAULTS;
    tmk_init(&args);
    for (int i = 0; i < 1000; i++) {
        TMK_SPAN("db", "commit");
    }
    tmk_shutdown();
}
"""


def call(*command, status=0, **options):
    result = subprocess.run(
        [*map(str, command)], capture_output=True, text=True, timeout=900, check=False, **options
    )
    assert status in (None, result.returncode), f"{command}:\n{result.stdout}{result.stderr}"
    return result.stdout


class Host:
    """A container of the base image, with the packages in /debs."""

    def __init__(self, name):
        self.name = name
        self.container = f"telemark-packages-{uuid.uuid4().hex[:8]}"

    def start(self, image, debs, *flags, command):
        flags = (f"--name={self.container}", f"--hostname={self.name}", *flags)
        call("docker", "run", "-d", *flags, f"-v{debs}:/debs:ro", image, "sh", "-c", command)
        self.run(f"{APT} update")

    def run(self, script, text="", status=0):
        """Gives what a script prints, on stdout and stderr."""
        shell = ("bash", "-eo", "pipefail", "-c", f"exec 2>&1\n{script}")
        return call("docker", "exec", "-i", self.container, *shell, input=text, status=status)

    def has(self, path):
        return self.run(f"test -e {path} && echo yes", status=None) == "yes\n"

    def rows(self, sql):
        """Waits until the query gives some."""

        def attempt():
            answer = self.run("telemark --format json query 2>/dev/null", sql, status=None)
            return json.loads(answer or "[]")

        return wait_for(attempt, f"rows from {sql!r}")

    def unit(self, name, field):
        return self.run(f"systemctl show --value -p {field} {name}").strip()


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    (folder / "debs").mkdir()
    return folder


@pytest.fixture(scope="module")
def background():
    with ThreadPoolExecutor() as pool:
        yield pool


@pytest.fixture(scope="module")
def containers(work, background):
    """A host with systemd and a compiler, and one with nothing, made while the build runs."""
    if not shutil.which("docker") or not call("docker", "ps", status=None):
        pytest.skip("there is no Docker engine that this user can reach")
    server, bare = Host("server"), Host("bare")

    def prepare():
        image = os.environ.get("TMK_BASE") or call(ROOT / "tests/docker/base-image").strip()
        bare.start(image, work / "debs", "--init", command="sleep 3600")
        server.start(image, work / "debs", *FOR_SYSTEMD, command=BOOT)
        server.run(f"{APT} install systemd dbus gcc libc6-dev pkgconf; touch /boot-now")
        wait_for(lambda: server.run("systemctl is-active basic.target", status=None) == "active\n")
        return server, bare

    prepared = background.submit(prepare)
    yield prepared
    prepared.exception()
    call("docker", "rm", "--force", server.container, bare.container, status=None)


@pytest.fixture(scope="module")
def built(work):
    """Leaves packages of revisions 1 and 2, and an installation in prefix, but no checkout."""
    clone = work / "clone"
    call("git", "clone", "--quiet", f"file://{ROOT}", clone)
    for revision in "12":
        call(clone / "dev", "package", revision)
        shutil.move(clone / "build/packages", work / "debs" / revision)
    call("cmake", "--install", clone / "build/release", "--prefix", work / "prefix")
    shutil.rmtree(clone)


@pytest.fixture(scope="module")
def hosts(containers, built, background):
    server, bare = containers.result()
    agent_alone = background.submit(bare.run, f"{APT} install /debs/1/telemark-agent_*")
    server.run(f"{APT} install /debs/1/*")
    agent_alone.result()
    return server, bare


@pytest.fixture
def server(hosts):
    yield hosts[0]
    print(hosts[0].run("journalctl -n 40 -u 'telemark*'"))


def record_spans(server, total):
    server.run(f"{NOBODY} /usr/local/bin/app")
    server.rows(f"SELECT count(*) FROM spans WHERE name = 'commit' HAVING count(*) = {total}")


def test_the_daemons_start_as_users_of_their_own(server):
    # Docker 20.10 cannot give a container CAP_PERFMON, so the agent asks for it in vain.
    for name, capabilities in {"telemark-agent": "cap_perfmon", "telemark-collector": ""}.items():
        assert server.unit(name, "AmbientCapabilities") == capabilities
        assert server.unit(name, "CapabilityBoundingSet") == capabilities
        assert server.unit(name, "ActiveState") == "active"
        assert server.unit(name, "UnitFileState") == "enabled"
        process = f"/proc/{server.unit(name, 'MainPID')}"
        assert server.run(f"stat -c %U {process}") == f"{name}\n"
        assert "NoNewPrivs:\t1" in server.run(f"cat {process}/status")
    assert server.rows("SELECT DISTINCT host FROM samples WHERE name = 'cpu.user'") == [
        {"host": "server"}
    ]
    assert server.has(f"{STATE}/telemark.db")
    assert server.has("/var/lib/telemark/agent/agent-id")


def test_systemd_finds_no_fault_in_the_units(server):
    assert server.run("systemd-analyze verify --man=no /usr/lib/systemd/system/telemark-*") == ""
    server.run("systemd-analyze security --threshold=35 telemark-agent")
    server.run("systemd-analyze security --threshold=20 telemark-collector")


def test_any_users_program_builds_by_pkg_config_and_is_recorded(server):
    server.run("cc -xc - $(pkg-config --cflags --libs telemark) -o /usr/local/bin/app", PROGRAM)
    assert "libtelemark.so.0" in server.run("ldd /usr/local/bin/app")
    record_spans(server, 1000)


def test_the_hardening_hides_nothing_from_the_agent(server):
    server.run(
        "systemd-run -u plain -p Type=notify -p User=nobody -p AmbientCapabilities=CAP_PERFMON"
        " -p RuntimeDirectory=plain telemark-agent --host plain --state /run/plain"
        " --socket /run/plain/socket"
    )

    def seen_by(host):
        server.rows(f"SELECT 1 FROM samples WHERE host = '{host}' AND name = 'filesystem.size'")
        sources = f"SELECT source, state, reason FROM sources WHERE host = '{host}' ORDER BY 1"
        mounts = f"""SELECT DISTINCT name, tile, value FROM samples WHERE host = '{host}'
            AND name IN ('filesystem.size', 'filesystem.read_only') ORDER BY 1, 2"""
        return server.rows(sources), server.rows(mounts)

    wait_for(lambda: seen_by("server")[0] == seen_by("plain")[0], "the same sources")
    mounts = seen_by("server")[1]
    assert mounts == seen_by("plain")[1]
    assert {"name": "filesystem.size", "tile": "/home/data", "value": 3 << 20} in mounts
    assert {"name": "filesystem.size", "tile": "/tmp/scratch", "value": 5 << 20} in mounts
    server.rows("SELECT 1 FROM spans WHERE host = 'server' AND kind = 'process' AND pid = 1")
    server.run("systemctl stop plain")
    inside = f"nsenter -m -t {server.unit('telemark-agent', 'MainPID')}"
    assert server.run(f"{inside} stat -c %d /dev") == server.run("stat -c %d /dev")
    assert server.unit("telemark-agent", "DevicePolicy") == "auto"
    assert server.unit("telemark-agent", "DeviceAllow") == ""


def test_a_reload_takes_the_config_file_without_a_restart(server):
    for name in DAEMONS.split():
        pid, log = server.unit(name, "MainPID"), f"/var/log/{name.replace('-', '/')}/log"
        server.run(f"sed -i 's|^#log-file =.*|log-file = {log}|' /etc/telemark/{name}.conf")
        server.run(f"systemctl reload {name}")
        wait_for(lambda log=log: server.has(log), log)
        assert server.unit(name, "MainPID") == pid


def test_the_watchdog_restarts_an_agent_that_hangs(server):
    drop_in = "/run/systemd/system/telemark-agent.service.d"
    server.run(
        f"mkdir {drop_in}; cat >{drop_in}/quick.conf; systemctl daemon-reload;"
        "systemctl restart telemark-agent",
        "[Service]\nWatchdogSec=3s\nRestartSec=0\nWatchdogSignal=KILL\n",
    )
    assert server.unit("telemark-collector", "NRestarts") == "0"
    server.run(f"kill -STOP {server.unit('telemark-agent', 'MainPID')}")
    wait_for(lambda: server.unit("telemark-agent", "NRestarts") != "0", "a restart")
    assert "Watchdog timeout" in server.run("journalctl -u telemark-agent")
    server.run(f"rm -r {drop_in}; systemctl daemon-reload; systemctl restart telemark-agent")


def test_an_upgrade_keeps_the_data_and_the_edited_config(server):
    server.run(f"echo 'labels = rack=7' >>{CONFIG}; telemark mark 'before the upgrade'")
    kept = "cat /etc/telemark/* /var/lib/telemark/agent/agent-id"
    before = server.run(kept)
    pids = {server.unit(name, "MainPID") for name in DAEMONS.split()}
    server.run(f"{APT} install /debs/2/*")
    assert server.run("dpkg-query -Wf '${Version}' telemark-collector").endswith("-2")
    assert not pids & {server.unit(name, "MainPID") for name in DAEMONS.split()}
    assert server.run(kept) == before
    server.rows("SELECT 1 FROM events WHERE name = 'before the upgrade'")
    server.rows("SELECT 1 FROM hosts WHERE labels ->> 'rack' = '7'")
    record_spans(server, 2000)


def test_a_host_with_the_agent_alone_joins_a_secured_collector(server, hosts):
    bare = hosts[1]
    installed = bare.run("dpkg-query -Wf '${Package}\\n'").split()
    assert [name for name in installed if "telemark" in name] == ["telemark-agent"]
    assert not [name for name in installed if name.startswith(("libmicrohttpd", "libedit"))]
    address = server.run("hostname -i").split()[0]
    server.run(
        f"""telemark secure --access {STATE}/access --output /root/clients {address}
        cat >>/etc/telemark/telemark-collector.conf; systemctl restart telemark-collector""",
        f"access = {STATE}/access\nlisten = tcp://127.0.0.1:7470, tls+tcp://{address}:7470\n",
    )
    server.run("echo 'token-file = /root/clients/reader.token' >/etc/telemark/telemark.conf")
    for name in "ca.pem", "agent.token":
        bare.run(
            f"cd /etc/telemark; cat >{name}; chgrp telemark-agent {name}; chmod 640 {name}",
            server.run(f"cat /root/clients/{name}"),
        )
    bare.run(
        f"""cat >>{CONFIG}; setpriv --reuid=telemark-agent --regid=telemark-agent --clear-groups \
        telemark-agent --state /tmp/state >/dev/null 2>&1 &""",
        f"collector = tls+tcp://{address}:7470\ntls-ca = /etc/telemark/ca.pem\n"
        "token-file = /etc/telemark/agent.token\n",
    )
    server.rows("SELECT 1 FROM samples WHERE host = 'bare' AND name = 'memory.total'")


def test_removal_keeps_the_config_and_a_purge_the_data(server):
    server.run(f"dpkg --remove {DAEMONS}")
    assert {server.unit(name, "ActiveState") for name in DAEMONS.split()} == {"inactive"}
    assert "rack=7" in server.run(f"cat {CONFIG}")
    assert f"{STATE} is kept" in server.run(f"dpkg --purge {DAEMONS}")
    assert not server.has(CONFIG)
    assert server.run("find /etc/systemd -name '*telemark*'") == ""
    marks = server.run(f"telemark --store {STATE}/telemark.db query 'SELECT name FROM events'")
    assert "before the upgrade" in marks


def test_the_main_job_runs_from_a_prefix_with_the_checkout_gone(work, built):
    prefix = work / "prefix"
    (work / "scripts").mkdir()
    demo = shutil.copy(ROOT / "scripts/demo", work / "scripts")
    shown = call(demo, env=os.environ | {"TMK_BIN": str(prefix / "bin")})
    assert re.search(r"why sort\n'sort' is slow .* preempted", shown), shown
    assert "Both have stopped" in shown
    for name in ["telemark", *DAEMONS.split()]:
        for file in (
            f"man/man1/{name}.1",
            f"bash-completion/completions/{name}",
            f"zsh/vendor-completions/_{name}",
            f"telemark/{name}.conf",
        ):
            assert name in (prefix / "share" / file).read_text().replace(r"\-", "-")
    unit = (prefix / "lib/systemd/system/telemark-agent.service").read_text()
    assert f'ExecStart="{prefix}/bin/telemark-agent"' in unit
