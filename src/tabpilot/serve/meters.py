"""What Prometheus is told. No label comes from a request, so a client cannot make the series grow."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector, generate_latest

from tabpilot.serve.answers import Answer
from tabpilot.serve.slot import Slot

_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10)


class Meters:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._requests = Counter("tabpilot_requests", "Requests to score.", ["path", "status"], registry=registry)
        self._seconds = Histogram("tabpilot_seconds", "Time to answer.", ["path"], buckets=_BUCKETS, registry=registry)
        self._rows = Counter("tabpilot_rows", "Rows answered.", ["path"], registry=registry)
        self._findings = Counter("tabpilot_findings", "Answers with a finding.", ["code", "column"], registry=registry)
        self._model = Info("tabpilot_model", "The model that is serving.", registry=registry)
        self._stale = Gauge("tabpilot_model_stale", "1 if the last swap failed.", registry=registry)

    def count_request(self, path: str, status: int, seconds: float) -> None:
        self._requests.labels(path, status).inc()
        self._seconds.labels(path).observe(seconds)

    def count_answer(self, path: str, answer: Answer) -> None:
        self._rows.labels(path).inc(answer.rows)
        for finding in answer.findings:
            for column in finding.columns:
                self._findings.labels(finding.code, column).inc()

    def report(self, slot: Slot) -> bytes:
        self._model.info({"id": slot.ready.model.id})
        self._stale.set(slot.stale)
        return generate_latest(self._registry)
