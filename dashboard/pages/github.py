"""A project's GitHub settings, deliveries and outbox."""

import re
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from dashboard.identity import actor_of, find_project, site_address
from dashboard.pages.forms import errors_on, page_of
from orchestrator.models import GitHubLink, Scope
from orchestrator.queries.github import deliveries_of, link_of, unsent_of
from orchestrator.services.github import links

_SECRETS = ("token", "webhook_secret", "private_key")
_UNSENT_SHOWN = 10


class GitHubForm(forms.Form):
    repo = forms.CharField(label="Repository", help_text="As owner/name.")
    api_url = forms.CharField(label="API address", help_text="For Enterprise, https://HOST/api/v3.")
    webhook_secret = forms.CharField(
        required=False, strip=False, widget=forms.PasswordInput({"autocomplete": "off"})
    )
    poll_seconds = forms.IntegerField(
        label="Seconds between polls",
        required=False,
        help_text="For a server that GitHub cannot reach. 0 never polls.",
    )
    token = forms.CharField(required=False, widget=forms.PasswordInput({"autocomplete": "off"}))
    app_id = forms.CharField(label="Or a GitHub App's id", required=False)
    private_key = forms.CharField(
        label="The App's private key",
        required=False,
        widget=forms.Textarea({"rows": 2, "autocomplete": "off", "spellcheck": "false"}),
    )
    branches = forms.CharField(
        label="Branches whose pushes are tested",
        required=False,
        help_text="Such as: main release/**. Leave it empty for all.",
    )
    title_tags = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 2, "placeholder": "XPU: p800, cpu"}),
        help_text="One a line. A pull request with [XPU] in its title then runs on those pools.",
    )

    def change(self) -> links.LinkChange:
        typed = self.cleaned_data
        lines = (line.partition(":") for line in typed["title_tags"].splitlines() if line.strip())
        fields = typed | {name: typed[name] or None for name in _SECRETS}
        fields["branches"] = typed["branches"].replace(",", " ").split()
        fields["title_tags"] = {tag: re.findall(r"[^,\s]+", pools) for tag, _, pools in lines}
        return links.LinkChange(**fields)


def github(request: HttpRequest, slug: str) -> HttpResponse:
    actor, project = actor_of(request), find_project(request, slug)
    actor.require(Scope.ADMIN, to="manage a project")
    if "disconnect" in request.POST:
        links.disconnect(project, actor.name)
        return redirect("github", slug)
    link = link_of(project)
    form = GitHubForm(request.POST or None, initial=_shown(link))
    for name in _SECRETS:
        if link and getattr(link, name):
            form.fields[name].widget.attrs["placeholder"] = "Stored. Type to replace it."
    if form.is_valid():
        with errors_on(form):
            links.connect(project, form.change(), actor.name, site_address(request))
            messages.success(request, "Saved.")
            return redirect("github", slug)
    context = {
        "project": project,
        "link": link,
        "form": form,
        "hook_url": site_address(request) + reverse("github_hook", args=[slug]),
        "page": page_of(request, deliveries_of(project), 20),
        "unsent": unsent_of(project)[:_UNSENT_SHOWN],
        "unsent_count": unsent_of(project).count(),
    }
    return render(request, "github.html", context)


def _shown(link: GitHubLink | None) -> dict[str, Any]:
    if link is None:
        return {"api_url": GitHubLink().api_url}
    tags = (f"{tag}: {', '.join(pools)}" for tag, pools in link.title_tags.items())
    plain = {name: getattr(link, name) for name in ("repo", "api_url", "app_id", "poll_seconds")}
    return plain | {"branches": " ".join(link.branches), "title_tags": "\n".join(tags)}
