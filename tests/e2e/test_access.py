"""Who a collector lets in: tokens, their roles and hosts, and their revocation."""

import hashlib
import json

import pytest

from secured import Access
from support import cli, run, wait_for
from test_collector import ENDLESS, RUN_ID, STORED, agent_id, batch, outcomes, publish, sql
from wire import Code, Message

TOKENS = {"publish": "agent", "read": "reader", "admin": "admin"}
WRONG = "tmk_" + "0" * 48

# Besides admin. A new method needs a row here and in docs/access.md.
ROLES = {
    "grpc.health.v1.Health/Check": {"publish", "read"},
    "grpc.health.v1.Health/Watch": {"publish", "read"},
    "tmk.rpc.v1.Reflection/Describe": {"publish", "read"},
    "telemark.v1.Ingest/Publish": {"publish"},
    "telemark.v1.Ingest/Orders": {"publish"},
    "telemark.v1.Ingest/Answer": {"publish"},
    "telemark.v1.Ingest/Trigger": {"publish"},
    "telemark.v1.Query/Sql": {"read"},
    "telemark.v1.Query/Export": {"read"},
    "telemark.v1.Query/Metrics": {"read"},
    "telemark.v1.Admin/Status": {"read"},
    "telemark.v1.Admin/Flush": set(),
    "telemark.v1.Admin/Capture": set(),
    "telemark.v1.Admin/DeleteCapture": set(),
    "telemark.v1.Admin/Tune": set(),
    "telemark.v1.Admin/CheckStore": set(),
    "telemark.v1.Admin/Backup": set(),
}
REFUSALS = {Code.UNAUTHENTICATED, Code.PERMISSION_DENIED, Code.UNIMPLEMENTED}
QUICK = ["--sources", "cpu", "--interval", "100ms", "--publish-interval", "100ms"]


@pytest.fixture
def access(fleet):
    return Access(fleet)


@pytest.fixture
def collector(access):
    return access.collector()


def refusal(link, method):
    """Of an empty request; None if it got past the gate. A stream that stays open did."""
    call = link.call(method)
    if not call.read():
        call.finish()
    return Code(call.code) if call.code in REFUSALS else None


def orders(link, host):
    return link.call("telemark.v1.Ingest/Orders", (1, agent_id(host)), (2, RUN_ID), (3, host))


def status(collector):
    return collector.call("telemark.v1.Admin/Status")


def test_every_method_with_no_token_a_wrong_one_and_each_role(fleet, access, collector):
    listed = json.loads(collector.cli("--format", "json", "call").stdout)
    assert {row["method"] for row in listed} == ROLES.keys()
    stored_hash = hashlib.sha256(access.token("admin").encode()).hexdigest()
    assert stored_hash in (access.folder / "tokens").read_text()
    foreign = Access(fleet, folder="other").token("admin")
    with access.connect(collector, "admin") as link:
        for token in [None, "", WRONG, foreign, stored_hash, access.token("admin")[:-1]]:
            link.use_token(token)
            assert {m: refusal(link, m) for m in ROLES} == dict.fromkeys(
                ROLES, Code.UNAUTHENTICATED
            )
        for role, name in TOKENS.items():
            link.use_token(access.token(name))
            assert {m: refusal(link, m) for m in ROLES} == {
                m: None if role in roles | {"admin"} else Code.PERMISSION_DENIED
                for m, roles in ROLES.items()
            }


def test_a_method_without_a_rule_is_refused_even_to_admin(access, collector):
    with access.connect(collector, "admin") as link:
        call = link.call("telemark.v1.Admin/Unheard")
        call.finish()
    assert call.code == Code.UNIMPLEMENTED
    assert "permits no method" in call.reason


def test_each_role_is_enough_for_its_commands(fleet, access, collector):
    trace = fleet.folder / "trace.json"
    trace.write_text('[{"ph": "X", "name": "a", "ts": 1, "dur": 1, "pid": 1, "tid": 1}]')
    collector.credentials = access.flags("agent")
    for command in ["mark", "hello"], ["run", "--", "true"], ["import", trace]:
        assert "token" not in collector.cli(*command).stderr
    collector.credentials = access.flags("reader")
    for command in ["status"], ["hosts"], ["spans"], ["export", "-o", fleet.folder / "out.json"]:
        collector.cli(*command)
    assert collector.value("SELECT count(*) FROM spans") == 2


def test_tokens_are_needed_on_every_listener(fleet, access):
    collector = access.collector(listen=f"ipc://{fleet.folder}/rpc,tcp://127.0.0.1:0")
    for url in collector.url, collector.wait_for_log(r"listening on (tcp\S+)\n")[1]:
        assert "needs a token" in cli("--collector", url, "status", status=1).stderr
        cli("--collector", url, "status", env={"TELEMARK_TOKEN": access.token("reader")})


def test_a_bound_token_speaks_for_its_host_alone(access, collector):
    access.add("web-1", "--bind-host", "web-1")
    with access.connect(collector, "web-1") as link:
        assert outcomes(publish(link, batch("web-1", 1))) == [STORED]
        for call in (
            publish(link, batch("web-2", 2)),
            publish(link, batch("web-1", 3), batch("web-10", 4)),
            orders(link, "web-2"),
            link.call("telemark.v1.Ingest/Trigger", (1, "web-2"), (2, "call")),
        ):
            call.finish()
            assert call.code == Code.PERMISSION_DENIED
            assert "bound to the host 'web-1'" in call.reason
    rows = collector.query("SELECT host, count FROM gaps WHERE reason = 'test'")
    assert rows == [{"host": "web-1", "count": 1}]


def test_a_bound_token_on_a_cloned_agent_does_not_reach_the_original(access, collector):
    access.add("web-1", "--bind-host", "web-1")
    with (
        access.connect(collector, "agent") as original,
        access.connect(collector, "web-1") as clone,
    ):
        assert outcomes(publish(original, batch("web-2", 1))) == [STORED]
        publish(clone, batch("web-2", 2).replace(b"web-2", b"web-1")).finish()
        assert outcomes(publish(original, batch("web-2", 2))) == [STORED]


def test_a_bound_token_cannot_answer_for_another_host(access, collector):
    access.add("web-1", "--bind-host", "web-1")
    with access.connect(collector, "admin") as link:
        stream = orders(link, "web-2")
        wait_for(lambda: status(collector).get("connectedAgents") == 1)
        flush = link.call("telemark.v1.Admin/Flush")
        order = Message(stream.read()[0]).number(1)
        for name in "web-1", "agent":
            link.use_token(access.token(name))
            link.call(
                "telemark.v1.Ingest/Answer", (1, order), (2, RUN_ID), (3, 10), (4, name)
            ).response()
        assert [answer.text(3) for answer in flush.response().messages(1)] == ["agent"]


def test_revoking_ends_open_calls_and_spares_the_others(access, collector):
    access.add("spared")
    with access.connect(collector, "agent") as link:
        doomed = [orders(link, "a")]
        link.use_token(access.token("reader"))
        doomed.append(sql(link, ENDLESS))
        link.use_token(access.token("spared"))
        orders(link, "b")
        wait_for(lambda: status(collector).get("connectedAgents") == 2)
        wait_for(lambda: status(collector).get("runningQueries") == 1)
        access.command("revoke", "agent")
        access.command("revoke", access.token("reader"))
        for call in doomed:
            call.finish()
            assert (call.code, call.reason) == (Code.UNAUTHENTICATED, "the token has been revoked")
        wait_for(lambda: "runningQueries" not in status(collector))
        wait_for(lambda: status(collector).get("connectedAgents") == 1)
        assert outcomes(publish(link, batch("b", 1))) == [STORED]
        link.use_token(access.token("agent"))
        assert refusal(link, "telemark.v1.Ingest/Publish") == Code.UNAUTHENTICATED


@pytest.mark.parametrize("narrower", ["role=read", "role=publish\nhost=b"])
def test_narrowing_a_token_in_the_file_ends_its_open_calls(access, collector, narrower):
    tokens, edited = access.folder / "tokens", access.folder / "edited"
    with access.connect(collector, "agent") as link:
        call = orders(link, "a")
        wait_for(lambda: status(collector).get("connectedAgents") == 1)
        edited.write_text(tokens.read_text().replace("role=publish", narrower))
        edited.replace(tokens)
        call.finish()
        assert call.code == Code.UNAUTHENTICATED


def test_a_backlog_from_under_a_wrong_name_goes_under_the_bound_one(access, collector):
    access.add("web-1", "--bind-host", "web-1")
    refused = access.agent(collector, "wrong", *QUICK, token="web-1")
    refused.wait_for_log("bound to the host 'web-1'")
    refused.stop()
    before = collector.value("SELECT now()")
    access.agent(collector, "web-1", *QUICK, "--state", refused.state, token="web-1")
    collector.wait_for_rows(f"SELECT 1 FROM samples WHERE host = 'web-1' AND ts < {before} LIMIT 1")
    assert collector.query("SELECT host FROM hosts") == [{"host": "web-1"}]


def test_an_agent_that_is_refused_keeps_its_data(access, collector):
    access.add("other", "--bind-host", "other")
    refused = access.agent(collector, "web-1", *QUICK, token="other")
    refused.wait_for_log("bound to the host 'other'")
    refused.stop()
    assert collector.query("SELECT host FROM hosts") == []
    before = collector.value("SELECT now()")
    access.agent(collector, "web-1", *QUICK)
    collector.wait_for_rows(f"SELECT 1 FROM samples WHERE ts < {before} LIMIT 1")


def test_a_damaged_tokens_file_lets_nobody_in_until_it_is_mended(access, collector):
    tokens = access.folder / "tokens"
    good = tokens.read_text()
    tokens.write_text(good.replace("role=publish", "role=publish\nhots=web-1"))
    collector.wait_for_log(r"\[agent\] must have .* every call is refused")
    wait_for(lambda: collector.cli("status", status=None).returncode == 1)
    tokens.write_text(good, encoding="utf-8-sig", newline="\r\n")
    collector.cli("status")


def test_no_token_is_shown_or_stored(fleet, access):
    secrets = [access.token(name) for name in TOKENS.values()]
    debug = {"TELEMARK_LOG_LEVEL": "debug", "TELEMARK_TOKEN": secrets[0]}
    collector = access.collector(env=debug)
    fleet.agent(collector, "web-1", "--tls-ca", access.ca, *QUICK, env=debug)
    collector.wait_for_rows("SELECT host FROM hosts")
    config = fleet.folder / "config"
    config.write_text(f"token = {secrets[1]}\n")
    results = [
        cli("--collector", collector.url, "--tls-ca", access.ca, "status", env=debug, status=1),
        cli("status", env={"TELEMARK_TOKEN": secrets[2] + " x"}, status=2),
        access.command("list"),
        access.command("add", secrets[0], status=1),
        access.command("revoke", secrets[0] + "0", status=1),
    ]
    for name in "telemark", "telemark-agent":
        results += [
            run(name, "--print-config", env=debug),
            run(name, "--config", config, "--print-config"),
            run(name, "--token", secrets[0], "--print-config", status=2),
            run(name, f"--token={secrets[0]}", "--print-config", status=2),
            run(name, "--token-file", secrets[0], "--print-config", status=2),
        ]
    config.unlink()
    texts = [access.printed, *(result.stdout + result.stderr for result in results)]
    files = [p for p in fleet.folder.rglob("*") if p.is_file() and p.suffix != ".token"]
    texts += [path.read_text("latin-1") for path in files]
    assert [text for text in texts for secret in secrets if secret[4:40] in text] == []


def test_a_token_file_may_be_saved_in_any_usual_way(access, collector):
    path, token = access.token_file("admin"), access.token("admin")
    for text in token, f"\ufeff{token}\r\n", f"\n  {token} \n\n":
        path.write_text(text)
        collector.cli("status")
    for text in "", f"{token}\n{token}\n":
        path.write_text(text)
        assert "one token and nothing else" in collector.cli("status", status=2).stderr
    path.write_text(token, encoding="utf-16")
    assert "UTF-16" in collector.cli("status", status=2).stderr


def test_the_token_command_lists_and_checks(access):
    access.add("web-1", "--bind-host", " web-1 ")
    rows = json.loads(access.command("list", "--format", "json").stdout)
    assert [(row["name"], row["role"], row["host"]) for row in rows] == [
        *((name, role, None) for role, name in TOKENS.items()),
        ("web-1", "publish", "web-1"),
    ]
    for words, complaint in [
        (["add", "web-1"], "exists"),
        (["add", "a]\n[b"], "letters, digits"),
        (["add", "x", "--bind-host", "web-*"], "not a pattern"),
        (["add", "x", "--bind-host", ""], "one name"),
        (["add", "x", "--bind-host", "h", "--role", "read"], "only a token of the role publish"),
        (["revoke", "x"], "no such token"),
    ]:
        assert complaint in access.command(*words, status=1).stderr
    assert json.loads(access.command("list", "--format", "json").stdout) == rows
