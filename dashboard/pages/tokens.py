"""API tokens, and the enrolment of nodes, which takes one."""

import shlex
from datetime import timedelta
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from dashboard.identity import actor_of, find, logged_in_user, site_address
from dashboard.pages.forms import errors_on, page_of
from orchestrator import access
from orchestrator.models import ApiToken, Project, Scope, User
from orchestrator.services import accounts
from workers.protocol.messages import NAME_PATTERN

# Long enough to walk to the rack. The node then has a token of its own.
_ENROLMENT_LIFETIME = timedelta(days=1)


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="What it is for, such as 'nightly script'.")
    scope = forms.ChoiceField()
    project = forms.ModelChoiceField(
        Project.objects.order_by("slug"), required=False, empty_label="Every project"
    )
    days = forms.IntegerField(
        label="Days until it expires",
        required=False,
        min_value=1,
        max_value=3650,
        help_text="Leave it empty for never.",
    )

    def __init__(self, user: User, *args: Any) -> None:
        super().__init__(*args)
        allowed = access.scopes_of(user)
        choices = [(each.value, f"{each.value}: {each.label}") for each in Scope if each in allowed]
        self.fields["scope"] = forms.ChoiceField(choices=choices)


class EnrolForm(forms.Form):
    pool = forms.RegexField(
        NAME_PATTERN,
        help_text="Such as a100, p800 or iluvatar. A new name makes a new pool.",
        error_messages={"invalid": "Use letters, digits, '-' and '_'."},
    )
    labels = forms.CharField(required=False, help_text="Separated by spaces.")


def _manageable(user: User) -> Any:
    tokens = ApiToken.objects.select_related("user", "project").order_by("-pk")
    return tokens if Scope.ADMIN in access.scopes_of(user) else tokens.filter(user=user)


@never_cache
def tokens(request: HttpRequest) -> HttpResponse:
    user = logged_in_user(request)
    form, issued = TokenForm(user, request.POST or None), None
    if form.is_valid():
        typed = form.cleaned_data
        expiry = timezone.now() + timedelta(days=typed["days"]) if typed["days"] else None
        with errors_on(form):
            scopes = [Scope(typed["scope"])]
            _, issued = accounts.issue_token(
                user, typed["name"], scopes, typed["project"], expiry, user.username
            )
            form = TokenForm(user)
    context = {
        "form": form,
        "issued": issued,
        "server_url": site_address(request),
        "page": page_of(request, _manageable(user), 50),
    }
    return render(request, "tokens.html", context)


@require_POST
def revoke(request: HttpRequest, token_id: int) -> HttpResponse:
    token = find(request, _manageable(logged_in_user(request)), f"token {token_id}", pk=token_id)
    accounts.revoke_token(token, logged_in_user(request).username)
    messages.success(request, f"Revoked {token}.")
    return redirect("tokens")


@never_cache
def enrol(request: HttpRequest) -> HttpResponse:
    user = actor_of(request).require(Scope.ADMIN, to="enrol a node")
    form, command = EnrolForm(request.POST or None), None
    if form.is_valid():
        pool, labels = form.cleaned_data["pool"], form.cleaned_data["labels"].split()
        expiry = timezone.now() + _ENROLMENT_LIFETIME
        _, token = accounts.issue_token(
            user, f"enrol into {pool}", [Scope.ENROL], None, expiry, user.username
        )
        words = ["testyard", "agent", "--server", site_address(request), "--pool", pool]
        words += [f"--label={label}" for label in labels]
        command = f"TESTYARD_TOKEN={token} {shlex.join(words)}"
    on_loopback = request.get_host().startswith(("127.0.0.1", "localhost"))
    context = {
        "form": form,
        "command": command,
        "on_loopback": on_loopback and not settings.PUBLIC_URL,
    }
    return render(request, "enrol.html", context)
