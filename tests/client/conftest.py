import socketserver
import threading
from contextlib import ExitStack

import pytest


@pytest.fixture
def impostor():
    """Starts a loopback server that answers each line with `answer(line)`, or hangs up on None."""
    with ExitStack() as running:

        def start(answer):
            class Handler(socketserver.StreamRequestHandler):
                def handle(self):
                    for line in self.rfile:
                        if (reply := answer(line)) is None:
                            break
                        self.wfile.write(reply)

            listener = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
            listener.daemon_threads = True
            running.enter_context(listener)
            threading.Thread(target=listener.serve_forever, args=[0.01]).start()
            running.callback(listener.shutdown)
            return f"127.0.0.1:{listener.server_address[1]}"

        yield start
