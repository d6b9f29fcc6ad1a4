from typing import Any

from django.contrib import messages
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse

from dashboard.rate_limit import client_address
from orchestrator.errors import TooManyError
from orchestrator.services import logins


class ThrottledLogin(LoginView):
    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        who = request.POST.get("username", ""), client_address(request)
        try:
            logins.admit(*who)
        except TooManyError as refusal:
            messages.error(request, str(refusal))
            # An empty form, since showing the filled one would check its password.
            context = self.get_context_data(form=self.get_form_class()(request))
            wait = {"Retry-After": str(refusal.wait_seconds)}
            return self.render_to_response(context, status=429, headers=wait)
        response = super().post(request, *args, **kwargs)
        if response.status_code == 302:
            logins.forgive(*who)
        return response
