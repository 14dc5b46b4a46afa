"""A fleet with TLS and tokens.

access = Access(fleet)
collector = access.collector()
access.agent(collector, "web-1")
collector.query("SELECT host FROM hosts")
"""

from contextlib import closing

from support import cli
from wire import Connection


class Access:
    """What `telemark secure` makes, for 127.0.0.1, localhost and `names`."""

    def __init__(self, fleet, *names, folder="access"):
        self.fleet = fleet
        self.folder = fleet.folder / folder
        self.printed = cli("secure", "--access", self.folder, *(names or ["localhost"])).stdout
        self.clients = self.folder / "clients"
        self.ca = self.clients / "ca.pem"

    def token_file(self, name):
        return self.clients / f"{name}.token"

    def token(self, name):
        return self.token_file(name).read_text().strip()

    def flags(self, name):
        """For a client with the token agent, reader, admin, or one that was added."""
        return ["--tls-ca", self.ca, "--token-file", self.token_file(name)]

    def add(self, name, *args):
        self.token_file(name).write_text(self.command("add", name, *args).stdout)

    def command(self, *args, **options):
        return cli("token", "--access", self.folder, *args, **options)

    def collector(self, *args, listen="tls+tcp://127.0.0.1:0", **options):
        """Its cli, query and call use the admin's token."""
        collector = self.fleet.collector("--access", self.folder, *args, listen=listen, **options)
        collector.credentials = self.flags("admin")
        return collector

    def connect(self, collector, name):
        """For `with`. OpenSSL checks the collector's certificate and address."""
        return closing(Connection(collector.url, self.ca, self.token(name)))

    def agent(self, collector, host="host-1", *args, token="agent", **options):
        return self.fleet.agent(collector, host, *self.flags(token), *args, **options)
