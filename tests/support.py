import json
import shlex
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from pipeline.cli import main
from pipeline.settings.base import flag

QUICK = {"digits": "5", "groups": 2, "group_size": 4, "steps": 4}
QUICK_FLAGS = " ".join(f"{flag(name)} {value}" for name, value in QUICK.items())
FEW_SAMPLES = {
    "pipeline.evaluation.reference.START_SAMPLES": 12,
    "pipeline.evaluation.report.LINES": 10,
    "pipeline.evaluation.verdict.SAMPLES": 8,
    "pipeline.evaluation.verdict.CLASS_SAMPLES": 8,
    "pipeline.evaluation.verdict.FOREIGN_SAMPLES": 8,
    "pipeline.pretraining.pretrain.SHEET_IMAGES": 10,
    "pipeline.publish.export.SAMPLES": 8,
    "pipeline.publish.export.FOREIGN_SAMPLES": 8,
    "pipeline.settings.sampling.GALLERY_SIZE": 4,
    "pipeline.training.safeguards.guards.MOST_EXAMPLES": 8,
    "pipeline.training.safeguards.guards.OTHER_EXAMPLES": 0.25,
}


@contextmanager
def with_few_samples():
    """For tests in which verdicts, cards and sheets must be made, but need not be exact."""
    with pytest.MonkeyPatch.context() as patch:
        for name, count in FEW_SAMPLES.items():
            patch.setattr(name, count)
        yield


def legible(line):
    main(shlex.split(line))


def wait_until(condition, patience=90):
    """`patience` only keeps a broken test from hanging."""
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


@contextmanager
def stand_in(answer):
    """A server on loopback. `answer(method, path, body)` returns a status, bytes or JSON, and maybe headers."""

    class Handler(BaseHTTPRequestHandler):
        def reply(self):
            asked = self.rfile.read(int(self.headers["content-length"] or 0))
            status, value, *extra = answer(self.command, self.path, asked)
            body = value if isinstance(value, bytes) else json.dumps(value).encode()
            self.send_response(status)
            for header in {"content-type": "application/json", "content-length": len(body), **dict(*extra)}.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

        do_HEAD = do_GET = do_POST = do_PUT = reply

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
