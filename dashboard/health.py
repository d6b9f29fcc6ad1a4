from django.db import Error
from django.http import HttpRequest, JsonResponse

from orchestrator.models import Run


def healthz(request: HttpRequest) -> JsonResponse:
    """Taking a run needs only the migrated database. Work goes on without Redis."""
    try:
        Run.objects.exists()
    except Error:
        return JsonResponse({"status": "the database is not ready"}, status=503)
    return JsonResponse({"status": "ok"})
