"""Starting a run."""

import hashlib
import json
from dataclasses import asdict, dataclass
from typing import Any

from django.db import transaction

from orchestrator.domain.lifecycle import State
from orchestrator.domain.placement import Request, why_never
from orchestrator.domain.selection import shard_selections
from orchestrator.domain.text import did_you_mean
from orchestrator.errors import ConflictError, InvalidError
from orchestrator.git.mirror import CommitTree, Mirror, mirror_key
from orchestrator.git.sources import collect_sources
from orchestrator.models import Attempt, Event, Job, Pool, Project, Run
from orchestrator.parsers.pipeline import PipelineError, load_pipeline
from orchestrator.queries.lab import node_states
from orchestrator.queries.results import recent_durations
from orchestrator.services import cancellation, lifecycle, scheduling
from orchestrator.services.database import Lock, database_now, lock_until_commit
from orchestrator.services.projects import remote_of
from workers.protocol.job import JobSpec


class BadPipelineError(InvalidError):
    code = "pipeline"


@dataclass(frozen=True)
class RunRequest:
    ref: str = ""
    base: str = ""
    jobs: dict[str, Any] | None = None
    priority: int = 0

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(asdict(self), sort_keys=True).encode()).hexdigest()


def submit_run(
    project: Project, request: RunRequest, actor: str, idempotency_key: str = ""
) -> tuple[Run, bool]:
    """Returns the run, and whether it is new."""
    if earlier := _run_with_key(project, request, idempotency_key):
        return earlier, False
    run, specs = _plan(project, request)
    run.requested_by, run.idempotency_key = actor, idempotency_key
    with transaction.atomic():
        # Two copies of one request may have been planning side by side.
        lock_until_commit(Lock.SUBMISSION, project.pk)
        if earlier := _run_with_key(project, request, idempotency_key):
            return earlier, False
        run.save()
        Event.objects.create(run=run, kind="submitted", actor=actor)
        _create_jobs(run, specs, request.priority)
        lifecycle.advance(run)
    _supersede_older(run)
    scheduling.schedule()
    return run, True


def _run_with_key(project: Project, request: RunRequest, key: str) -> Run | None:
    run = project.runs.filter(idempotency_key=key).first() if key else None
    if run and run.request_digest != request.digest:
        raise ConflictError(f"This Idempotency-Key started run {run.pk}, with another request.")
    return run


def _plan(project: Project, request: RunRequest) -> tuple[Run, list[JobSpec]]:
    remote = remote_of(project)
    mirror = Mirror(mirror_key(project.pk, remote.url))
    ref = project.default_branch if request.ref in ("", "HEAD") else request.ref
    commit = mirror.resolve(remote, ref)
    base = request.base and mirror.resolve(remote, request.base, fetched=ref != commit.id).id
    try:
        pipeline = load_pipeline(CommitTree(mirror, commit.id), request.jobs)
    except PipelineError as error:
        raise BadPipelineError(str(error)) from error
    if not pipeline.jobs:
        raise BadPipelineError(" ".join(["The pipeline has no jobs.", *pipeline.warnings]))
    _check_secrets(project, pipeline.jobs)

    sources = []
    if checkouts := [job for job in pipeline.jobs if job.checkout]:
        submodules = any(job.submodules for job in checkouts)
        sources = collect_sources(project.pk, remote, commit.id, submodules=submodules)
    run = Run(
        project=project,
        ref=ref.removeprefix("refs/heads/"),
        commit=commit.id,
        subject=commit.subject,
        author=commit.author,
        base_ref=request.base.removeprefix("refs/heads/"),
        base_commit=base,
        sources=[source.model_dump() for source in sources],
        warnings=pipeline.warnings,
        request_digest=request.digest,
    )
    return run, pipeline.jobs


def _check_secrets(project: Project, specs: list[JobSpec]) -> None:
    if asked := [(spec.name, name) for spec in specs for name in spec.secrets or []]:
        known = set(project.secrets.values_list("name", flat=True))
        for job, name in asked:
            if name not in known:
                raise BadPipelineError(
                    f"Job '{job}' asks for the secret {name}, which {project} does not have."
                    + did_you_mean(name, known)
                )


def _create_jobs(run: Run, specs: list[JobSpec], priority: int) -> None:
    pools = _pools_for(specs)
    jobs, selections = [], []
    for spec, pool in zip(specs, pools, strict=True):
        shards: list[dict[str, Any] | None] = [None]
        if spec.shards > 1:
            durations = recent_durations(run.project, spec.name, pool)
            shards = [*shard_selections(durations, spec.shards)]
        for number, selection in enumerate(shards, 1):
            job = Job(
                run=run,
                name=spec.name,
                pool=pool,
                shard=number if selection else None,
                plan=spec.model_dump(),
                labels=spec.labels,
                cards=None if spec.cards == "all" else spec.cards,
                needs=spec.needs,
                needs_image=spec.container is not None,
                priority=spec.priority + priority,
            )
            jobs.append(job)
            selections.append(selection)
    attempts = Attempt.objects.bulk_create(
        Attempt(job=job, number=1, selection=selection)
        for job, selection in zip(Job.objects.bulk_create(jobs), selections, strict=True)
    )
    Event.objects.bulk_create(Event(run=run, attempt=each, kind=State.QUEUED) for each in attempts)


def _pools_for(specs: list[JobSpec]) -> list[Pool | None]:
    """A job that names no pool takes that of a node that fits it, if there is one yet."""
    nodes = node_states(database_now()) if any(spec.pool is None for spec in specs) else []
    # A node that is up, and then the smallest, so that a job with no cards keeps off big nodes.
    nodes.sort(key=lambda node: (bool(node.unavailable), len(node.cards), node.pool))
    names = []
    for spec in specs:
        request = Request(
            id=0,
            project=0,
            pool=None,
            labels=frozenset(spec.labels),
            cards=None if spec.cards == "all" else spec.cards,
            priority=0,
            queued_at=0,
            needs_image=spec.container is not None,
        )
        # "All" of a node without cards is none, which is the last resort.
        ranked = sorted(nodes, key=lambda node: not node.cards) if spec.cards == "all" else nodes
        fitting = (node.pool for node in ranked if why_never(request, [node]) is None)
        names.append(spec.pool or next(fitting, None))
    pools = {
        name: Pool.objects.get_or_create(name=name)[0] for name in sorted(filter(None, set(names)))
    }
    return [pools[name] if name else None for name in names]


def _supersede_older(run: Run) -> None:
    if not run.base_ref:
        return
    older = Run.objects.filter(project=run.project, ref=run.ref, pk__lt=run.pk, outcome=None)
    for stale in older.exclude(base_ref="").exclude(commit=run.commit):
        reason = f"Superseded by commit {run.commit[:8]} in run {run.pk}."
        cancellation.cancel_run(stale, run.requested_by, reason=reason)
