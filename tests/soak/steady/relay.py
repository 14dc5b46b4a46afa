"""A stretch of network that can be cut."""

import select
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress


class Relay:
    """Passes TCP connections from its own `port` to another, on loopback."""

    def __init__(self, target_port: int) -> None:
        self._target = "127.0.0.1", target_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._lock = threading.Lock()
        self._open: set[socket.socket] = set()
        self._is_cut = False
        self.port: int = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    @contextmanager
    def cut(self) -> Iterator[int]:
        """Ends every connection, and each new one meanwhile. Gives how many were open."""
        with self._lock:
            self._is_cut = True
            count = len(self._open)
            for near in self._open:
                with suppress(OSError):
                    near.shutdown(socket.SHUT_RDWR)
        try:
            yield count
        finally:
            self._is_cut = False

    def _accept(self) -> None:
        while True:
            near = self._listener.accept()[0]
            threading.Thread(target=self._serve, args=(near,), daemon=True).start()

    def _serve(self, near: socket.socket) -> None:
        with near:
            with self._lock:
                if self._is_cut:
                    return
                self._open.add(near)
            with suppress(OSError), socket.create_connection(self._target) as far:
                _pass_both_ways(near, far)
            with self._lock:
                self._open.remove(near)


def _pass_both_ways(near: socket.socket, far: socket.socket) -> None:
    for end in near, far:
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while True:
        for source in select.select([near, far], [], [])[0]:
            if not (data := source.recv(1 << 16)):
                return
            (far if source is near else near).sendall(data)
