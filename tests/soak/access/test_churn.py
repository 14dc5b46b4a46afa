"""Tokens are made and revoked while hosts publish over TLS, and other connections break off."""

import os
import random
import socket
import ssl
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from threading import Event

from conftest import fleet  # noqa: F401
from secured import Access
from support import wait_for
from test_access import orders
from test_collector import STORED, batch, outcomes, publish
from wire import Code, Connection

SEED = int(os.environ.get("TMK_TEST_SEED", "1"))
HOSTS = 8
TOKENS_EACH = 3 if os.environ.get("TMK_SOAK") == "short" else 125


def live_through_tokens(access, collector, host):
    """Gives how many batches were acknowledged, and the longest that a stream outlived its token.

    The other hosts' tokens change all the while, which must never cost this one a call.
    """
    chance = random.Random(f"{SEED} {host}")
    acknowledged, longest = 0, 0.0
    for _ in range(TOKENS_EACH):
        access.add(host, "--bind-host", host)
        with access.connect(collector, host) as link:
            stream = orders(link, host)
            for _ in range(chance.randint(1, 8)):
                acknowledged += 1
                assert outcomes(publish(link, batch(host, acknowledged))) == [STORED]
            refused = {Code.PERMISSION_DENIED: publish(link, batch("someone else", 1))}
            refused[Code.PERMISSION_DENIED].finish()
            access.command("revoke", host)
            revoked = time.monotonic()
            stream.finish()
            longest = max(longest, time.monotonic() - revoked)
            assert stream.code == Code.UNAUTHENTICATED
            refused[Code.UNAUTHENTICATED] = publish(link, batch(host, 10**9))
            for code, call in refused.items():
                call.finish()
                assert call.code == code
    return acknowledged, longest


def break_connections(access, collector, stranger, done):
    """As health checkers, misconfigured clients and dying hosts do. Gives how many."""
    chance = random.Random(SEED)
    address = "127.0.0.1", int(collector.url.rsplit(":", 1)[1])
    hello = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), hello, False, "a").do_handshake()
    hello = hello.read()
    count = 0
    while not done.wait(0.02):
        count += 1
        kind = chance.choice(["cut", "hello", "plain", "distrust", "no token"])
        if kind == "distrust":
            with suppress(ssl.SSLCertVerificationError):
                Connection(collector.url, stranger.ca)
                raise AssertionError("the certificate passed with another authority")
        elif kind == "no token":
            with closing(Connection(collector.url, access.ca)) as link:
                call = publish(link, batch("someone else", 1))
                call.finish()
                assert call.code == Code.UNAUTHENTICATED
        else:
            cut = hello[: chance.randrange(len(hello))]
            with socket.create_connection(address) as peer:
                peer.sendall({"cut": cut, "hello": hello, "plain": b"\0SP\0\0\x30\0\0"}[kind])
                linger = struct.pack("ii", chance.randrange(2), 0)
                peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
    return count


def count_sockets(collector):
    links = [os.path.realpath(path) for path in Path(f"/proc/{collector.pid}/fd").iterdir()]
    return sum("socket:" in link for link in links)


def test_churn(fleet):  # noqa: F811
    access, stranger = Access(fleet), Access(fleet, folder="stranger")
    collector = access.collector()
    sockets = count_sockets(collector)
    hosts = [f"host-{n}" for n in range(HOSTS)]
    done = Event()
    with ThreadPoolExecutor(HOSTS + 1) as pool:
        broken = pool.submit(break_connections, access, collector, stranger, done)
        try:
            results = list(pool.map(lambda h: live_through_tokens(access, collector, h), hosts))
        finally:
            done.set()
    wait_for(lambda: count_sockets(collector) <= sockets, "the connections to be closed")
    counts = [count for count, _ in results]
    assert collector.query(
        "SELECT host, count(*) AS n, max(count) AS last FROM gaps WHERE reason = 'test'"
        " GROUP BY host ORDER BY host"
    ) == [{"host": host, "n": n, "last": n} for host, n in zip(hosts, counts, strict=True)]
    print(
        f"\nseed {SEED}: {HOSTS * TOKENS_EACH} tokens revoked, {sum(counts)} batches stored,"
        f" {broken.result()} connections broken or refused; a stream outlived its token by at most"
        f" {max(longest for _, longest in results):.2f} s"
    )
