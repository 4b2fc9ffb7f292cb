"""The example service, killed and started again."""

import json
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

import joblib
from event_logs import as_json, payments

SERVICE = Path(__file__).parents[2] / "docs" / "examples" / "service.py"


def wait_for(condition):
    deadline = time.monotonic() + 300  # The service may have kernels to compile.
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def service(folder):
    """Yield a function that posts a message, and kill the service at the end."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    command = [sys.executable, SERVICE, folder, str(address[1])]

    def is_listening():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(address) == 0

    def post(message):
        connection = HTTPConnection(*address, timeout=300)
        connection.request("POST", "/", json.dumps(message))
        with connection.getresponse() as response:
            return json.load(response)

    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            wait_for(is_listening)
            yield post
        finally:
            process.kill()


def test_a_killed_service_loses_nothing_and_keeps_the_cap(tmp_path):
    X, y = payments(1000, days=10)
    events, saved, alerts = as_json(X), tmp_path / "detector.joblib", {}

    def send(post, start, stop):
        for event, is_fraud in zip(events[start:stop], y[start:stop], strict=True):
            answer = post(event)
            assert alerts.setdefault(event["id"], answer["alert"]) <= answer["alert"]
            alerts[event["id"]] = answer["alert"]
            if is_fraud:
                assert post({"id": event["id"], "fraud": True}) == {"found": 1}

    with service(tmp_path) as post:
        send(post, 0, 500)
        wait_for(lambda: saved.exists() and joblib.load(saved).logged > 400)
        send(post, 500, 750)
        assert "missing" in post({"id": 1})["error"]
    with service(tmp_path) as post:
        send(post, 745, 1000)  # A client sends its last messages again.
        # Later events let all of these settle, and the last checkpoint tells what was learnt.
        n_more = 0

        def has_learnt_all():
            nonlocal n_more
            post(events[0] | {"id": f"later {n_more}", "at": "2025-03-20T00:00:00"})
            n_more += 1
            return n_more % 20 == 0 and joblib.load(saved).estimator_.n_samples_seen_ >= 1000

        wait_for(has_learnt_all)
    assert joblib.load(saved)._run.model.n_learnt == [(~y).sum(), y.sum()]
    by_day = Counter(event["at"][:10] for event in events if alerts[event["id"]])
    assert max(by_day.values()) == 5
    assert len(SERVICE.read_text().splitlines()) < 60
