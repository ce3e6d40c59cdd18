import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pipeline.settings.base import flag

QUICK = {"digits": "5", "groups": 2, "group_size": 4, "steps": 4}
QUICK_FLAGS = " ".join(f"{flag(name)} {value}" for name, value in QUICK.items())


def wait_until(condition, patience=90):
    """`patience` only keeps a broken test from hanging."""
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


@contextmanager
def stand_in(answer):
    """A server on loopback. `answer(method, path, body)` returns a status and something to send as JSON."""

    class Handler(BaseHTTPRequestHandler):
        def reply(self):
            status, value = answer(self.command, self.path, self.rfile.read(int(self.headers["content-length"] or 0)))
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(value).encode())

        do_GET = do_POST = do_PUT = reply

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
