"""Certificates: those that `telemark secure` makes, users' own, and the wrong ones."""

import re
import shlex
import socket
import stat
import struct
import subprocess

import pytest

from secured import Access
from support import cli, run, wait_for
from test_clocks import HOUR, Clock

HANDSHAKE = "the TLS handshake failed"


@pytest.fixture
def access(fleet):
    return Access(fleet, "Collector.example.com")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def certify(folder, name, issuer=None, authority=False, days=90, key="ec"):
    """OpenSSL makes NAME.pem, for the DNS name NAME, and NAME.key. Gives both."""
    pair = folder / f"{name}.pem", folder / f"{name}.key"
    kind = ["ec", "-pkeyopt", "ec_paramgen_curve:P-256"] if key == "ec" else [key]
    request = [
        "req",
        "-new",
        "-newkey",
        *kind,
        "-nodes",
        "-keyout",
        pair[1],
        "-subj",
        f"/CN={name}",
    ]
    request += ["-addext", f"subjectAltName=DNS:{name}"]
    request += ["-addext", f"basicConstraints=CA:{str(authority).upper()}"]
    signer = ["-CA", issuer[0], "-CAkey", issuer[1]] if issuer else ["-key", pair[1]]
    sign = ["x509", "-req", "-copy_extensions", "copy", "-days", str(days), *signer]
    asked = subprocess.run(["openssl", *request], check=True, capture_output=True).stdout
    subprocess.run(["openssl", *sign, "-out", pair[0]], input=asked, check=True)
    return pair


def test_the_printed_commands_work(fleet, access):
    collector_line, agent_line, cli_line = (
        shlex.split(line) for line in re.findall(r"^  (telemark.*)", access.printed, re.MULTILINE)
    )
    assert collector_line[-2:] == ["--listen", "tls+tcp://0.0.0.0:7470"]
    collector = fleet.collector(*collector_line[1:-2], listen="tls+tcp://127.0.0.1:0")
    for line in agent_line, cli_line:
        assert line[1:3] == ["--collector", "tls+tcp://collector.example.com:7470"]
    name = ["--tls-name", "collector.example.com"]
    fleet.agent(collector, "web-1", *agent_line[3:], *name, "--sources", "cpu", cwd=access.clients)
    collector.credentials = access.flags("reader")
    collector.wait_for_rows("SELECT host FROM hosts")
    result = cli("--collector", collector.url, *name, *cli_line[3:], cwd=access.clients)
    assert "1 live" in result.stdout


def test_running_it_again_changes_nothing_and_a_new_name_only_the_certificate(fleet, access):
    access.command("revoke", "reader")
    access.token_file("reader").unlink()
    before = contents(access.folder)
    assert "Kept the certificate" in Access(fleet, "collector.example.com").printed
    assert contents(access.folder) == before
    assert "Send HUP to the collector" in Access(fleet, "new.example.com", "::1").printed
    changed = [path.name for path, data in contents(access.folder).items() if before[path] != data]
    assert changed == ["collector.pem"]
    collector = access.collector()
    for name in "new.example.com", "collector.example.com", "localhost":
        collector.cli("--tls-name", name, "status")


def test_a_lost_key_is_replaced_unless_it_is_the_authoritys(fleet, access):
    (access.folder / "collector.key").unlink()
    Access(fleet)
    access.collector().cli("status")
    (access.folder / "ca.key").unlink()
    before = contents(access.folder)
    Access(fleet)
    assert "ca.key" in cli("secure", "--access", access.folder, "new", status=1).stderr
    assert contents(access.folder) == before


def test_secrets_are_for_their_owner_alone(access):
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in contents(access.folder)}
    assert {name for name, mode in modes.items() if mode & 0o077} == {"ca.pem", "collector.pem"}


def test_what_root_adds_stays_readable_to_the_collectors_user(fleet):
    home, user = fleet.ordinary_user()
    cli("secure", "--access", home, "localhost")
    cli("token", "--access", home, "add", "web-1")
    assert "web-1" in cli("token", "--access", home, "list", **user).stdout
    assert (home / "collector.key").stat().st_uid == home.stat().st_uid


def test_a_url_is_not_a_name(fleet):
    result = cli("secure", "--access", fleet.folder / "a", "tcp://a:1", status=1)
    assert "give no scheme or port" in result.stderr


def test_a_wrong_authority_name_or_scheme_is_refused(fleet, access):
    collector = access.collector()
    token = ["--token-file", access.token_file("admin")]

    def complaint(url, *flags):
        return cli("--collector", url, *token, *flags, "status", status=1).stderr

    other = Access(fleet, "collector.example.com", folder="other")
    assert f"an authority in '{other.ca}'" in complaint(collector.url, "--tls-ca", other.ca)
    for name in "example.com", "a.collector.example.com":
        assert f"name '{name}'" in complaint(
            collector.url, "--tls-ca", access.ca, "--tls-name", name
        )
    assert "may want tls+tcp://" in complaint(collector.url.removeprefix("tls+"))
    plain = fleet.collector(store=fleet.folder / "plain.db")
    assert HANDSHAKE in complaint("tls+" + plain.url, "--tls-ca", access.ca)
    agent = fleet.agent(collector, "web-1", *token, "--tls-ca", other.ca, "--sources", "cpu")
    agent.wait_for_log(HANDSHAKE)
    assert collector.query("SELECT host FROM hosts") == []


def test_the_host_in_the_url_is_the_name_that_is_checked(access):
    collector = access.collector(listen="tls+tcp://127.0.0.2:0")
    assert "DNS name '127.0.0.2'" in collector.cli("status", status=1).stderr
    collector.cli("--tls-name", "localhost", "status")


def test_own_certificates_with_an_intermediate_and_for_clients(fleet, access):
    root = certify(fleet.folder, "root", authority=True)
    middle = certify(fleet.folder, "middle", root, authority=True)
    own = certify(fleet.folder, "own.example.com", middle, key="rsa:2048")
    chain = own[0].read_text() + middle[0].read_text()
    own[0].write_text(chain, encoding="utf-8-sig", newline="\r\n")
    collector = access.collector(
        "--tls-cert", own[0], "--tls-key", own[1], "--tls-client-ca", root[0]
    )
    trust = ["--collector", collector.url, "--tls-ca", root[0], "--tls-name", "own.example.com"]
    token = ["--token-file", access.token_file("reader")]

    def showing(pair):
        return ["--tls-client-cert", pair[0], "--tls-client-key", pair[1]]

    good = showing(certify(fleet.folder, "client", root))
    cli(*trust, *token, *good, "status")
    assert "needs a token" in cli(*trust, *good, "status", status=1).stderr
    for bad in [], showing(certify(fleet.folder, "stranger")):
        assert HANDSHAKE in cli(*trust, *token, *bad, "status", status=1).stderr


def test_a_collector_that_stays_up_warns_daily_of_its_certificates_end(fleet):
    root = certify(fleet.folder, "root", authority=True)
    own = certify(fleet.folder, "localhost", root, days=20)
    clock = Clock(fleet)
    flags = ["--tls-cert", own[0], "--tls-key", own[1]]
    collector = fleet.collector(*flags, listen="tls+tcp://localhost:0", env=clock.env)

    def warned_again():
        clock.move(boot=25 * HOUR)
        return collector.log().count("clients refuse the certificate") > 1

    wait_for(warned_again, "a second warning")


def test_an_expired_certificate_is_warned_of_and_refused(fleet):
    root = certify(fleet.folder, "root", authority=True)
    old = certify(fleet.folder, "localhost", root, days=-1)
    flags = ["--tls-cert", old[0], "--tls-key", old[1]]
    collector = fleet.collector(*flags, listen="tls+tcp://localhost:0")
    assert "clients refuse the certificate" in collector.log()
    assert HANDSHAKE in collector.cli("--tls-ca", root[0], "status", status=1).stderr


def test_bad_tls_settings_stop_the_collector(fleet, access):
    folder = access.folder
    certificate = ["--tls-cert", folder / "collector.pem"]
    for scheme, flags, complaint in [
        ("tls+tcp", [], "needs a certificate"),
        ("tls+tcp", certificate, "both a certificate and its key"),
        ("tls+tcp", [*certificate, "--tls-key", folder / "ca.key"], "does not belong"),
        ("tls+tcp", [*certificate, "--tls-key", access.ca], "private key in PEM form"),
        ("tls+tcp", ["--access", access.clients], "`telemark secure` has made"),
        ("tcp", ["--tls-client-ca", access.ca], "no effect"),
    ]:
        usual = ["--store", fleet.folder / "s.db", "--http", "off", "--listen"]
        result = run("telemark-collector", *usual, f"{scheme}://127.0.0.1:0", *flags, status=1)
        assert complaint in result.stderr


def test_an_address_that_other_hosts_reach_needs_both_tls_and_tokens(fleet, access):
    # The store cannot be opened, so nothing listens even if the guard fails.
    usual = ["--store", fleet.folder / "missing" / "store.db", "--listen"]
    tokens = ["--access", access.folder]
    for url, flags, complaint in [
        ("tcp://0.0.0.0:0", [], "without TLS or tokens;"),
        ("tcp://[::]:0", tokens, "without TLS;"),
        ("tls+tcp://*:0", [], "without tokens;"),
        ("tls+tcp://0.0.0.0:0,tcp://0.0.0.0:0", tokens, "without TLS;"),
        ("tls+tcp://0.0.0.0:0", [*tokens, "--http", "0.0.0.0:0"], "without TLS;"),
        ("tls+tcp://0.0.0.0:0", tokens, "cannot open store"),
        ("tcp://0.0.0.0:0", [*tokens, "--insecure"], "cannot open store"),
    ]:
        assert complaint in run("telemark-collector", *usual, url, *flags, status=1).stderr


def test_a_token_does_not_leave_the_host_unencrypted(access):
    # 0.0.0.0 does not count as loopback, yet leads to this test's own collector.
    collector = access.collector(listen="tcp://127.0.0.1:0")
    flags = ["--collector", collector.url.replace("127.0.0.1", "0.0.0.0"), *access.flags("admin")]
    assert "unencrypted" in cli(*flags, "status", status=2).stderr
    cli(*flags, "--insecure", "status")


def test_health_checkers_and_mute_connections_do_not_stop_the_listener(access):
    collector = access.collector()
    address = "127.0.0.1", int(collector.url.rsplit(":", 1)[1])
    with socket.create_connection(address):
        for n in range(30):
            with socket.create_connection(address) as checker:
                checker.sendall([b"", b"GET / HTTP/1.0\r\n\r\n", b"\x16\x03\x01"][n % 3])
                checker.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", n % 2, 0))
        collector.cli("status")
