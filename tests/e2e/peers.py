"""Other projects' servers, as scripts/unpack leaves them, on loopback and in a fleet's folder."""

import json
import signal
import socket
import time
import urllib.error
import urllib.parse
import urllib.request

from support import PATIENCE, ROOT, wait_for

PEERS = ROOT / "build" / "peers" / "usr"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def fetch(url, body=None, headers=None):
    with DIRECT.open(
        urllib.request.Request(url, body, headers or {}), timeout=PATIENCE
    ) as response:
        return response.read()


class Server:
    """One that can be stopped and started again, at the same address and with the same data."""

    ready_path = "/"

    def __init__(self, fleet, program, port, *args):
        self.fleet, self.command = fleet, [PEERS / program, *args]
        self.url = f"http://127.0.0.1:{port}"
        self.start()

    def start(self):
        self.process = self.fleet.start(*self.command)
        wait_for(self.is_ready, f"{self.command[0].name} to answer")

    def is_ready(self):
        assert self.process.is_running(), self.process.log()
        try:
            fetch(self.url + self.ready_path)
        except OSError:
            return False
        return True

    def stop(self):
        self.process.stop()

    def kill(self):
        self.process.stop(signal.SIGKILL, -signal.SIGKILL)


class Prometheus(Server):
    ready_path = "/-/ready"

    def __init__(self, fleet, config=None):
        [port] = free_ports(1)
        path = fleet.folder / "prometheus.yml"
        path.write_text(json.dumps(config or {}))
        flags = [f"--config.file={path}", f"--storage.tsdb.path={fleet.folder}/prometheus"]
        flags += [f"--web.listen-address=127.0.0.1:{port}", "--web.enable-remote-write-receiver"]
        super().__init__(fleet, "bin/prometheus", port, *flags)

    def query(self, expression):
        question = urllib.parse.urlencode({"query": expression})
        return json.loads(fetch(f"{self.url}/api/v1/query?{question}"))["data"]["result"]

    def history(self, selector):
        """For each series, its labels and its (milliseconds, value)."""
        return [
            (series["metric"], [(round(ts * 1000), float(value)) for ts, value in series["values"]])
            for series in self.query(f"{selector}[1h]")
        ]


class VictoriaMetrics(Prometheus):
    ready_path = "/health"

    def __init__(self, fleet):
        [port] = free_ports(1)
        flags = [f"-storageDataPath={fleet.folder}/victoria", f"-httpListenAddr=127.0.0.1:{port}"]
        flags += ["-search.latencyOffset=1ms", "-search.disableCache"]
        Server.__init__(self, fleet, "bin/victoria-metrics", port, *flags)

    def query(self, expression):
        fetch(self.url + "/internal/force_flush")
        return super().query(expression)

    def history(self, selector):
        fetch(self.url + "/internal/force_flush")
        # Its own default for the end is now, cut to a whole second.
        question = urllib.parse.urlencode({"match[]": selector, "end": int(time.time()) + 2})
        lines = map(json.loads, fetch(f"{self.url}/api/v1/export?{question}").splitlines())
        return [
            (line["metric"], list(zip(line["timestamps"], line["values"], strict=True)))
            for line in lines
        ]


CLICKHOUSE_CONFIG = """<yandex>
  <logger><level>warning</level><console>1</console></logger>
  <listen_host>127.0.0.1</listen_host>
  <http_port>{http}</http_port><tcp_port>{native}</tcp_port>
  <path>{folder}/</path><tmp_path>{folder}/tmp/</tmp_path>
  <mark_cache_size>100000000</mark_cache_size><timezone>UTC</timezone>
  <keep_alive_timeout>1</keep_alive_timeout>
  <remote_servers><fleet>{shards}</fleet></remote_servers>
  <profiles><default><connect_timeout_with_failover_ms>2000</connect_timeout_with_failover_ms>
  </default></profiles>
  <quotas><default/></quotas>
  <users>
    <default><password/>{rights}</default>
    <writer><password>s3cret: yes</password>{rights}</writer>
  </users>
</yandex>"""
RIGHTS = "<networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota>"


class ClickHouse(Server):
    ready_path = "/ping"

    def __init__(self, fleet, http, native, all_native):
        folder = fleet.folder / f"clickhouse-{http}"
        folder.mkdir()
        shards = "".join(
            f"<shard><replica><host>127.0.0.1</host><port>{port}</port></replica></shard>"
            for port in all_native
        )
        config = folder / "config.xml"
        config.write_text(
            CLICKHOUSE_CONFIG.format(
                http=http, native=native, folder=folder, shards=shards, rights=RIGHTS
            )
        )
        super().__init__(fleet, "sbin/clickhouse-server", http, f"--config-file={config}")


def clickhouse_cluster(fleet, shards):
    """The cluster "fleet". A test kills its servers: a stop waits for every idle connection."""
    ports = free_ports(2 * shards)
    native = ports[shards:]
    return [ClickHouse(fleet, ports[i], native[i], native) for i in range(shards)]
