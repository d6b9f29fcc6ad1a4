"""Logging in, passwords and users."""

from django import forms
from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from dashboard.identity import actor_of, find, logged_in_user
from dashboard.pages.forms import errors_as_messages, errors_on, page_of
from orchestrator.errors import InvalidError
from orchestrator.models import Role, Scope, User
from orchestrator.services import accounts


class UserForm(forms.Form):
    username = forms.CharField()
    password = forms.CharField(
        strip=False, widget=forms.PasswordInput({"autocomplete": "new-password"})
    )
    role = forms.ChoiceField(
        choices=Role.choices,
        initial=Role.DEVELOPER,
        help_text="Viewers read. Developers also start, re-run and cancel. Admins do everything.",
    )


def login_by_link(request: HttpRequest, key: str) -> HttpResponse:
    if user := accounts.user_of_login_link(key):
        login(request, user)
    elif not request.user.is_authenticated:
        messages.error(request, "That link has been used, or is over a day old.")
        return redirect("login")
    return redirect("home")


def password(request: HttpRequest) -> HttpResponse:
    form = PasswordChangeForm(logged_in_user(request), request.POST or None)
    form.fields["new_password1"].help_text = "At least eight characters."
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        messages.success(request, "Your password is changed.")
        return redirect("password")
    return render(request, "password.html", {"form": form})


def users(request: HttpRequest) -> HttpResponse:
    actor_of(request).require(Scope.ADMIN, to="manage users")
    form = UserForm(request.POST or None)
    if form.is_valid():
        with errors_on(form):
            user = accounts.create_user(**form.cleaned_data, actor=actor_of(request).name)
            messages.success(request, f"Added {user}.")
            return redirect("users")
    page = page_of(request, User.objects.order_by("username"), 50)
    return render(request, "users.html", {"form": form, "page": page, "roles": Role.values})


@require_POST
def change_user(request: HttpRequest, user_id: int) -> HttpResponse:
    actor_of(request).require(Scope.ADMIN, to="manage users")
    user = find(request, User.objects.all(), f"user {user_id}", pk=user_id)
    if (role := request.POST.get("role", "")) not in Role.values:
        raise InvalidError(f"{role!r} is not a role.")
    with errors_as_messages(request):
        accounts.change_user(
            user, Role(role), active="active" in request.POST, actor=actor_of(request).name
        )
        messages.success(request, f"Saved {user}.")
    return redirect("users")
