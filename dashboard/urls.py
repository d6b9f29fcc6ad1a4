from django.contrib.auth import views as auth
from django.urls import path

from dashboard import health
from dashboard.agent_api.routes import api as agent_api
from dashboard.api.root import api
from dashboard.pages import (
    accounts,
    attempts,
    failures,
    home,
    lab,
    logs,
    projects,
    runs,
    tests,
    tokens,
    upkeep,
)
from workers.protocol.messages import API_PREFIX

handler400 = "dashboard.middleware.bad_request"
handler404 = "dashboard.middleware.not_found"

urlpatterns = [
    path("", home.home, name="home"),
    path("healthz", health.healthz),
    path("api/v1/", api.urls),
    path(f"{API_PREFIX.lstrip('/')}/", agent_api.urls),
    path("schema/testyard.json", projects.pipeline_schema),
    path("login", auth.LoginView.as_view(), name="login"),
    path("login/link/<str:key>", accounts.login_by_link),
    path("logout", auth.LogoutView.as_view(), name="logout"),
    path("settings/password", accounts.password, name="password"),
    path("settings/users", accounts.users, name="users"),
    path("settings/users/<int:user_id>", accounts.change_user, name="change_user"),
    path("settings/audit", upkeep.audit, name="audit"),
    path("settings/tokens", tokens.tokens, name="tokens"),
    path("settings/tokens/<int:token_id>/revoke", tokens.revoke, name="revoke_token"),
    path("new-project", projects.new_project, name="new_project"),
    path("projects/<str:slug>", projects.project, name="project"),
    path("projects/<str:slug>/runs", projects.start_run, name="start_run"),
    path("projects/<str:slug>/settings", projects.settings, name="project_settings"),
    path("projects/<str:slug>/secrets", projects.change_secret, name="change_secret"),
    path("projects/<str:slug>/failures", failures.groups, name="groups"),
    path("failures/<int:group_id>", failures.group, name="group"),
    path("failures/<int:group_id>/change", failures.change_group, name="change_group"),
    path("projects/<str:slug>/tests", tests.search, name="tests"),
    path("projects/<str:slug>/flaky", tests.flaky, name="flaky"),
    path("projects/<str:slug>/quarantine", tests.quarantines, name="quarantines"),
    path("projects/<str:slug>/try-ignored", tests.try_ignored, name="try_ignored"),
    path("tests/<int:test_id>", tests.test, name="test"),
    path("tests/<int:test_id>/repeat", tests.repeat, name="repeat"),
    path("tests/<int:test_id>/quarantine", tests.add_quarantine, name="add_quarantine"),
    path("quarantines/<int:quarantine_id>/lift", tests.lift_quarantine, name="lift_quarantine"),
    path("projects/<str:slug>/pins", upkeep.standing_orders, name="pins"),
    path("projects/<str:slug>/pins/add", upkeep.add_pin, name="add_pin"),
    path("pins/<int:pin_id>/change", upkeep.change_pin, name="change_pin"),
    path("projects/<str:slug>/schedules/add", upkeep.add_schedule, name="add_schedule"),
    path("schedules/<int:schedule_id>/remove", upkeep.remove_schedule, name="remove_schedule"),
    path("runs/<int:run_id>/tests", tests.matrix, name="matrix"),
    path("runs/<int:run_id>/experiment", failures.experiment, name="experiment"),
    path("runs/<int:run_id>", runs.run, name="run"),
    path("runs/<int:run_id>/rerun", runs.rerun, name="rerun"),
    path("runs/<int:run_id>/cancel", runs.cancel, name="cancel"),
    path("jobs/<int:job_id>", attempts.job, name="job"),
    path("attempts/<int:attempt_id>", logs.log, name="attempt"),
    path("attempts/<int:attempt_id>/lines", logs.lines, name="log_lines"),
    path("attempts/<int:attempt_id>/header", attempts.header, name="attempt_header"),
    path("attempts/<int:attempt_id>/tests", attempts.tests, name="attempt_tests"),
    path("attempts/<int:attempt_id>/details", attempts.details, name="attempt_details"),
    path("lab", lab.lab, name="lab"),
    path("lab/usage", lab.usage, name="usage"),
    path("lab/enrol", tokens.enrol, name="enrol"),
    path("lab/pools/<str:name>/labels", lab.pool_labels, name="pool_labels"),
    path("lab/nodes/<str:name>", lab.node, name="node"),
    path("lab/nodes/<str:name>/drain", lab.drain, name="drain"),
    path("lab/nodes/<str:name>/retire", lab.retire, name="retire"),
]
