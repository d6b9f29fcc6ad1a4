"""Webhooks. A signature stands in for a login."""

from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from dashboard.errors import error_response, status_of
from orchestrator.errors import RefusalError, TooLargeError
from orchestrator.github.events import LARGEST_PAYLOAD
from orchestrator.services.github import deliveries


@csrf_exempt
@require_POST
def github(request: HttpRequest, slug: str) -> JsonResponse:
    names = ("X-GitHub-Delivery", "X-GitHub-Event", "X-Hub-Signature-256")
    guid, event, signature = (request.headers.get(name, "") for name in names)
    try:
        # Not `request.body`, whose limit is far below what a large push brings.
        if len(body := request.read(LARGEST_PAYLOAD + 1)) > LARGEST_PAYLOAD:
            raise TooLargeError("GitHub sends no payload of over 25 MB.")
        delivery, is_new = deliveries.receive(slug, guid, event, signature, body)
    except RefusalError as error:
        return error_response(status_of(error), error.code, str(error))
    reply = {"delivery": delivery.guid, "repeated": not is_new}
    return JsonResponse(reply, status=202 if is_new else 200)
