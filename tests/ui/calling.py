"""Using the app as a script does."""

from contextlib import suppress

import psutil
from gradio_client import Client

from benchmarks.harness import SECRET
from tests.support import wait_until

STRANGER = "a-strangers-token"


def connect(url):
    return Client(url, verbose=False, analytics_enabled=False)


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def settled(client, id, token=SECRET):
    return wait_until(lambda: not (s := client.predict(id, token=token, api_name="/run_status"))["busy"] and s)
