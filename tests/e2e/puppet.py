"""Drives tests/workloads/sdk-puppet, a program that uses libtelemark as it is told, and
sees its records into a store."""

import os
import select
import subprocess
from pathlib import Path

from support import BUILD, PATIENCE, Process, wait_for

# It may come from another build: ThreadSanitizer can follow it, but not GLib's locks in the agent.
PUPPET = Path(os.environ.get("TMK_PUPPET", BUILD / "tests/workloads/sdk-puppet")).resolve()
IN_PROCESS, SYSTEM = 1, 2

SANITIZED = "TMK_SANITIZE:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text()
THREADS = 8
# For each thread, of ten spans each.
ROUNDS = 2_500 if SANITIZED else 12_500 if "TMK_PUPPET" in os.environ else 125_000


class Puppet(Process):
    def tell(self, *words):
        """Sends a command. Bytes go as they are."""
        encoded = [word if isinstance(word, bytes) else str(word).encode() for word in words]
        self.popen.stdin.write(b"\t".join(encoded) + b"\n")

    def answer(self):
        assert select.select([self.popen.stdout], [], [], 5 * PATIENCE)[0], "the puppet is silent"
        return int(self.popen.stdout.readline())

    def do(self, *words):
        self.tell(*words)
        answer = self.answer()
        assert answer >= 0, f"{words} gave {answer}"
        return answer

    def stop(self, number=None, status=0):
        """With no signal, it shuts the library down and exits."""
        if number is not None:
            self.send_signal(number)
        self.popen.stdin.close()
        try:
            return self.wait(status)
        finally:
            self.popen.stdout.close()


def start_puppet(fleet, socket, backends=SYSTEM, size_kb=0, wrapper=(), env=None, **options):
    """A puppet that has called tmk_init. `wrapper` is a command that runs it."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    env = {"TELEMARK_SOCKET": socket} | (env or {})
    puppet = fleet.start(*wrapper, PUPPET, kind=Puppet, env=env, **pipes, **options)
    puppet.do("init", backends, size_kb)
    return puppet


def status_of(collector, condition, host="host-1"):
    sql = f"SELECT * FROM sources WHERE source = 'sdk' AND host = '{host}' AND {condition}"
    return collector.wait_for_rows(sql)[0]


def start_agent(fleet, collector, host="host-1", *args):
    """An agent that is listening for programs."""
    flags = ["--sources", "sdk", "--publish-interval", "100ms", *args]
    agent = fleet.agent(collector, host, *flags)
    agent.wait_for_log("publishing host")
    return agent


def settle(collector, *puppets, agents=1):
    """Afterwards the store has all that the puppets, and programs that have gone, wrote."""
    for puppet in puppets:
        puppet.do("flush")

    def flushed():
        answers = collector.call("telemark.v1.Admin/Flush").get("answers", [])
        return [answer.get("code", 0) for answer in answers].count(0) == agents

    wait_for(flushed, "the agents to flush")


def count_spans(collector, name):
    return collector.value(f"SELECT count(*) FROM spans WHERE name = '{name}'")


def losses(collector):
    return collector.query("SELECT count, reason FROM gaps WHERE source = 'sdk'")


def record_one_of_each(puppet):
    puppet.do("name", "main loop")
    span = puppet.do("begin", b"caf\xc3\xa9 \xff")
    puppet.do("annotate", span, b'"quoted" \\ \x01\xfe')
    ids = span, puppet.do("async", "fetch"), puppet.do("instant", "tick"), puppet.do("graph", span)
    puppet.do("end", span)
    for name, value in [("queue.depth", 7), ("queue.depth", -(2**63)), ("loss", 0.5)]:
        puppet.do("counter", name, value)
    return ids
