"""Prometheus metrics. They are read from the database, so any web process gives the same."""

from collections.abc import Iterator

from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_safe
from prometheus_client import CollectorRegistry
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from dashboard.errors import error_response, status_of
from dashboard.identity import actor_of
from orchestrator.errors import RefusalError
from orchestrator.models import Scope
from orchestrator.queries.vitals import vitals


class _Vitals(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        for vital in vitals(timezone.now()):
            gauge = GaugeMetricFamily(f"testyard_{vital.name}", vital.meaning, labels=vital.labels)
            for labels, value in sorted(vital.values.items()):
                gauge.add_metric(labels, value)
            yield gauge


@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    try:
        actor_of(request).require(Scope.READ, to="read metrics")
    except RefusalError as refusal:
        # A scraper would follow a redirect to the login page, and take that for an answer.
        return error_response(status_of(refusal), refusal.code, str(refusal))
    registry = CollectorRegistry()
    registry.register(_Vitals())
    encode, content_type = choose_encoder(request.headers.get("Accept", ""))
    return HttpResponse(encode(registry), content_type=content_type)
