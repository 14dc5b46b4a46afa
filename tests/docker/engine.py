"""Runs Docker and Compose for a test."""

import json
import os
import secrets
import shlex
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
COMPOSE = shlex.split(os.environ.get("TMK_COMPOSE", "docker compose"))

# Long enough to build the image on a loaded machine.
TIMEOUT = 1800


def call(*args: str, env: dict[str, str] | None = None) -> str:
    """Gives the output of a command, which must succeed."""
    result = subprocess.run(
        args,
        env=env,
        cwd=ROOT,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
        check=False,
    )
    assert result.returncode == 0, f"{shlex.join(args)}:\n{result.stdout}{result.stderr}"
    return result.stdout


def docker(*args: str) -> str:
    return call("docker", *args)


def inspect(name: str) -> Any:
    return json.loads(docker("inspect", name))[0]


def unique_name() -> str:
    return f"telemark-test-{secrets.token_hex(4)}"


class Project:
    """A compose file under a name of its own."""

    def __init__(self, file: str, **variables: str) -> None:
        self.name = unique_name()
        self.file = file
        ours = {k: v for k, v in os.environ.items() if not k.startswith(("TELEMARK_", "TMK_"))}
        self.env = ours | {"COMPOSE_HTTP_TIMEOUT": "300"} | variables

    def compose(self, *args: str) -> str:
        return call(*COMPOSE, "-p", self.name, "-f", self.file, *args, env=self.env)

    def container(self, service: str) -> str:
        labels = [f"project={self.name}", f"service={service}"]
        filters = [f"--filter=label=com.docker.compose.{label}" for label in labels]
        [found] = docker("ps", "-aq", *filters).split()
        return found

    def telemark(self, *args: str) -> str:
        # Not through Compose, whose first version takes a second to start.
        return docker("exec", self.container("collector"), "telemark", *args)

    def query(self, sql: str) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = json.loads(self.telemark("--format=json", "query", sql))
        return rows

    def value(self, sql: str) -> Any:
        """The only cell, or None if there is no row."""
        rows = self.query(sql)
        [cell] = rows[0].values() if rows else [None]
        return cell

    def remove(self) -> None:
        """Prints the logs, which pytest shows if a test failed, and leaves nothing behind."""
        try:
            print(self.compose("logs", "--no-color", "--tail=40"))
        finally:
            self.compose("down", "--volumes", "--remove-orphans", "--timeout=0")
