"""A TCP proxy on loopback that stands for a network: it has a rate and a delay, and can be cut."""

import socket
import threading
import time
from contextlib import suppress
from queue import SimpleQueue
from typing import Self

CHUNK_BYTES = 64 * 1024


class SlowLink:
    def __init__(self, port: int, bytes_per_second: float = 1e12, delay: float = 0) -> None:
        self.bytes_per_second = bytes_per_second
        self.bytes_carried = 0
        self.overheard: bytearray | None = None  # All that it carries, once this is set.
        self.is_up = threading.Event()
        self.is_up.set()
        self._delay = delay
        self.port = port  # Where new connections go.
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._listener]
        self._free_at = [0.0, 0.0]  # For each direction.
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cut()
        for each in self._sockets:
            each.close()

    def cut(self) -> None:
        """Both sides see their connections end in good order, as if the other had exited."""
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        self.is_up.set()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                try:
                    pair = client, socket.create_connection(("127.0.0.1", self.port))
                except ConnectionError:  # The next may find a server there.
                    client.close()
                    continue
                self._sockets += pair
                for way, source in enumerate(pair):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    line: SimpleQueue[tuple[float, bytes]] = SimpleQueue()
                    threading.Thread(target=self._take, args=[source, way, line],
                                     daemon=True).start()
                    threading.Thread(target=self._give, args=[line, pair[1 - way]],
                                     daemon=True).start()

    def _take(self, source: socket.socket, way: int,
              line: "SimpleQueue[tuple[float, bytes]]") -> None:
        with suppress(OSError):
            while chunk := source.recv(CHUNK_BYTES):
                starts_at = max(self._free_at[way], time.monotonic())
                self._free_at[way] = starts_at + len(chunk) / self.bytes_per_second
                line.put((self._free_at[way] + self._delay, chunk))
        line.put((0, b""))

    def _give(self, line: "SimpleQueue[tuple[float, bytes]]", sink: socket.socket) -> None:
        with suppress(OSError):
            for due, chunk in iter(line.get, (0, b"")):
                if (wait := due - time.monotonic()) > 0:
                    time.sleep(wait)
                self.is_up.wait()
                sink.sendall(chunk)
                self.bytes_carried += len(chunk)
                if self.overheard is not None:
                    self.overheard += chunk
            self.is_up.wait()
            sink.shutdown(socket.SHUT_WR)
