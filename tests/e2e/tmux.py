"""`telemark` in a tmux pane, on a tmux server of the test's own."""

import re
import shlex
import subprocess

from support import SANITIZER_REPORT, environment, program, wait_for


class Pane:
    """For `with`. When the command ends, the pane says "exit STATUS"."""

    def __init__(self, fleet, *args, size=(100, 30), env=None):
        self.socket = fleet.folder / "tmux"
        self.errors = fleet.folder / "tmux-errors"
        variables = [
            f"{k}={v}" for k, v in ({"LC_ALL": "C.UTF-8", "TZ": "UTC"} | (env or {})).items()
        ]
        command = shlex.join(
            ["env", "TERM=screen-256color", *variables, str(program("telemark")), *map(str, args)]
        )
        afterwards = "echo exit $?; stty -a | grep -o ' -*icanon'; cat"
        script = f"trap : INT; {command} 2>{self.errors}; {afterwards}"
        self.tmux(
            "-f", "/dev/null", "new-session", "-d", "-x", size[0], "-y", size[1], "sh", "-c", script
        )

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        print(self.text())
        self.tmux("kill-server")
        assert failure or not SANITIZER_REPORT.search(
            self.errors.read_text()
        ), self.errors.read_text()

    def tmux(self, *args):
        command = ["tmux", "-u", "-S", self.socket, *map(str, args)]
        env = environment({"LC_ALL": "C.UTF-8"})
        return subprocess.run(
            command, env=env, check=True, capture_output=True, encoding="utf-8"
        ).stdout

    def text(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def expect(self, pattern):
        return wait_for(lambda: re.search(pattern, self.text(), re.MULTILINE), repr(pattern))

    def expect_no(self, pattern):
        wait_for(lambda: not re.search(pattern, self.text(), re.MULTILINE), f"no {pattern!r}")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def quit(self, key="q"):
        self.press(key)
        self.expect(r"exit 0\n icanon")
