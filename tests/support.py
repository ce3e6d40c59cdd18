import time

from pipeline.settings import flag

QUICK = {"digits": "5", "groups": 2, "group_size": 4, "steps": 4}
QUICK_FLAGS = " ".join(f"{flag(name)} {value}" for name, value in QUICK.items())


def wait_until(condition, patience=90):
    """`patience` only keeps a broken test from hanging."""
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result
