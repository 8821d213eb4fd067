"""A dashboard on a port of its own, and a client for it."""

import http.client
import json
import re
from dataclasses import dataclass

from support.product import PATIENCE_S, wait_until


@dataclass
class Answer:
    status: int
    headers: object
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def refusal(self):
        return self.status, self.json["code"]


class Dashboard:
    def __init__(self, cage, *words, **options):
        self.cage = cage
        self.process = cage.start("dashboard", "--port", "0", *words, **options)
        self.url = self.process.stdout.readline().strip()
        match = re.fullmatch(r"http://127\.0\.0\.1:(\d+)/\?token=([0-9a-f]{64})", self.url)
        assert match, self.url or self.process.stderr.read()
        self.port, self.token = int(match[1]), match[2]
        self.origin = f"http://127.0.0.1:{self.port}"

    def send(self, method, path, body=None, **headers):
        """Sends the token unless `Authorization=None`. In a header's name, _ stands for -."""
        headers = {"Authorization": f"Bearer {self.token}", **headers}
        headers = {name.replace("_", "-"): value for name, value in headers.items() if value}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)
        try:
            connection.request(
                method, path, json.dumps(body) if isinstance(body, dict) else body, headers
            )
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())
        finally:
            connection.close()

    def ask(self, path):
        """A GET that is repeated while the answer is pending."""
        return wait_until(lambda: (answer := self.send("GET", path)).status != 202 and answer)

    def get(self, path):
        answer = self.ask(path)
        assert answer.status == 200, answer.body
        return answer.json

    def start(self, **offer):
        answer = self.send("POST", "/api/runs", offer)
        assert answer.status == 201, answer.body
        return answer.json["id"]

    def ending(self, run_id):
        """Waits until the run is over, and returns its outcome."""
        wait_until(lambda: self.get(f"/api/runs/{run_id}")["outcome"] != "running", "the end")
        return self.get(f"/api/runs/{run_id}")["outcome"]

    def listing(self, total):
        """Waits until the list has read this many runs."""

        def ready():
            answer = self.get("/api/runs")
            return answer["matched"] == total and answer

        return wait_until(ready, f"{total} runs")

    def close(self):
        if self.process in self.cage.started:
            self.process.terminate()
            self.cage.finish(self.process, 0)


def dashboards(cage):
    """The body of a fixture: yields a function that starts one, and ends them all cleanly."""
    started = []

    def start(*words, **options):
        started.append(Dashboard(cage, *words, **options))
        return started[-1]

    yield start
    for dashboard in started:
        dashboard.close()
