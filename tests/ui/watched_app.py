"""The app, with any attempt to reach another host refused and written down."""

import os
import sys
from pathlib import Path

from pipeline.cli import main

LOCAL = ("127.0.0.1", "localhost", "::1", None)


def watch(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if (host.decode() if isinstance(host, bytes) else host) not in LOCAL:
        Path(os.environ["LEGIBLE_HOME"], "outside").write_text(str(host))
        raise OSError("no outside hosts")


sys.addaudithook(watch)
main(["app", *sys.argv[1:]])
