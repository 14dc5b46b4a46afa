"""Runs `telemark` on a pseudo-terminal, to type at it and read what it shows."""

import contextlib
import fcntl
import os
import pty
import re
import struct
import termios

from support import wait_for


class Terminal:
    """A context manager. When the block ends, the program must exit 0 by itself."""

    def __init__(self, fleet, *args, env=None):
        self.master, self.slave = pty.openpty()
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 120, 0, 0))
        os.set_blocking(self.master, False)
        variables = {"TERM": "xterm", "LC_ALL": "C.UTF-8", "NO_COLOR": ""}
        variables |= {"HOME": fleet.folder, "XDG_STATE_HOME": fleet.folder} | (env or {})
        self.process = fleet.start(
            "telemark",
            *args,
            env=variables,
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        self.unread = b""

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        try:
            if failure is None:
                wait_for(lambda: not self._read() and not self.process.is_running(), "its exit")
                self.process.wait()
        finally:
            print(self.unread.decode(errors="replace"))
            os.close(self.master)
            os.close(self.slave)

    def _read(self):
        with contextlib.suppress(BlockingIOError):
            while True:
                self.unread += os.read(self.master, 65536)

    def expect(self, pattern):
        """Waits for a regular expression, and gives all that was shown up to the end of it."""

        def search():
            self._read()
            return re.search(pattern.encode(), self.unread, re.DOTALL)

        end = wait_for(search, f"{pattern!r} on the terminal").end()
        shown, self.unread = self.unread[:end], self.unread[end:]
        return shown.decode()

    def type(self, keys):
        os.write(self.master, keys.encode())

    def answer(self, prompt, keys):
        self.expect(prompt)
        self.type(keys)
