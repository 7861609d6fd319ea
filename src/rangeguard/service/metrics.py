"""The service's figures in Prometheus's format."""

from collections.abc import Iterator, Mapping

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from rangeguard.service.station import Station

BUCKET_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics(Collector):
    def __init__(self, station: Station) -> None:
        self._station, self._registry = station, CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        self.answer_seconds = Histogram(
            "rangeguard_answer_seconds",
            "From a request's lines being read to their answers being logged.",
            buckets=BUCKET_SECONDS,
            registry=self._registry,
        )

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        station, counter, gauge = self._station, CounterMetricFamily, GaugeMetricFamily
        outcomes, events = station.watcher.counts, station.event_counts
        yield _family(counter, "lines", "Lines that had samples or a fault.", "outcome", outcomes)
        yield _family(counter, "events", "Events and alerts.", "type", events)
        yield _family(gauge, "tracks", "Live tracks.", "verdict", station.board.counts)
        yield _family(
            gauge, "model_info", "The fielded model.", "id", {station.watcher.judge.id: 1}
        )
        yield gauge("rangeguard_log_bytes", "The log's size.", station.log.size)
        yield gauge("rangeguard_log_cap_bytes", "The log's cap.", station.log.cap)
        yield gauge("rangeguard_log_up", "0 while it cannot be written.", not station.log_failure)


def _family(
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    description: str,
    label: str,
    values: Mapping[str, int],
) -> Metric:
    family = kind(f"rangeguard_{name}", description, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
