"""Takes in a job that ran elsewhere. From `processing` on, it is an attempt like any other."""

import hashlib
import json
import zlib
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from django.db import transaction
from django.utils import timezone

from orchestrator.celery import CONCLUDE_TASK, publisher
from orchestrator.domain.lifecycle import Outcome, State
from orchestrator.domain.text import storable
from orchestrator.domain.uploads import Part
from orchestrator.errors import ConflictError, InvalidError
from orchestrator.models import Attempt, Cause, Job, Pool, Project, Run, Upload
from orchestrator.parsers.attempt_report import ReportFile
from orchestrator.queries.reports import read_reports
from orchestrator.services import conclusion, lifecycle, quarantine, upload_files
from orchestrator.services.database import Lock, sole_worker
from orchestrator.services.ingest import name_digest
from orchestrator.services.upload_runs import Revision, join_run, plan_uploaded_run
from orchestrator.storage.upload_archive import Received
from workers.protocol.job import JobSpec
from workers.protocol.messages import Ending, FileKind

_RESULTS = (Part.JUNIT, Part.COVERAGE, Part.LOG)
_ONLY_A_LOG = (
    "The script's exit status is unknown, and there is no report."
    " Upload again with --exit-code, or with the job's reports."
)


@dataclass(frozen=True)
class OutsideJob:
    """How a job ran, in the uploader's words."""

    job: str
    pool: str
    node: str = ""
    ci_run: str = ""
    attempt: int | None = None
    exit_code: int | None = None
    python: str = ""
    missing: Sequence[str] = ()
    """Reports that it was meant to write, and did not."""


def receive(
    project: Project, revision: Revision, said: OutsideJob, files: list[Received], actor: str
) -> tuple[Attempt, bool]:
    """Returns the attempt, and whether the upload is new."""
    if said.exit_code is None and not any(file.part in _RESULTS for file in files):
        raise InvalidError("An upload needs a report, a log or an exit code.")
    planned, digest = plan_uploaded_run(project, revision), _digest(said, files)
    with ExitStack() as locks:
        subject = zlib.crc32(f"{project.pk}:{planned.commit}".encode())
        locks.enter_context(sole_worker(Lock.UPLOAD, subject, wait=True))
        attempts = _attempts_of(planned, said)
        if repeat := Upload.objects.filter(attempt__in=attempts, digest=digest).first():
            with transaction.atomic():
                join_run(planned, actor)
            return repeat.attempt, False
        last = attempts[-1] if attempts else None
        if last:
            _finish_reading(last)
            # Or a judgement of the run that is under way would pass for one of this upload too.
            locks.enter_context(sole_worker(Lock.COMPLETION, last.job.run_id, wait=True))
        continues = last is not None and _continues(attempts, said, files)
        with transaction.atomic():
            run = join_run(planned, actor)
            attempt = last if last and continues else _next_attempt(run, last, said)
            _record(attempt, revision, said, files, digest)
            pull_request = f", for pull request {revision.pr}" if revision.pr else ""
            lifecycle.take_upload(attempt, f"uploaded{pull_request}", actor)
            lifecycle.advance(run)
    publisher.send(CONCLUDE_TASK, attempt.pk)
    return attempt, True


def _digest(said: OutsideJob, files: list[Received]) -> str:
    contents = sorted({file.digest for file in files if file.part in _RESULTS})
    facts = [said.node, said.ci_run, said.attempt or 1, said.exit_code, said.missing, contents]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()


def _attempts_of(planned: Run, said: OutsideJob) -> list[Attempt]:
    runs = planned.project.runs.filter(uploaded=True, commit=planned.commit)
    attempts = Attempt.objects.filter(
        job__run__in=runs, job__name=said.job, job__pool__name=said.pool
    )
    return list(attempts.select_related("job__run__project", "job__pool"))


def _finish_reading(attempt: Attempt) -> None:
    """A job has one unfinished attempt at a time."""
    if not attempt.is_finished:
        with sole_worker(Lock.CONCLUSION, attempt.pk, wait=True):
            conclusion.conclude(attempt.pk)
        attempt.refresh_from_db()


def _continues(attempts: list[Attempt], said: OutsideJob, files: list[Received]) -> bool:
    """Whether it is more of the last attempt. If so, it cannot hide that attempt's failures."""
    last = attempts[-1]
    if last.files_expired:
        return False
    earlier = Upload.objects.filter(attempt__in=attempts, ci_run=said.ci_run)
    if not (previous := earlier.filter(attempt=last).last()):
        return False
    if said.attempt is not None:
        latest = max(each.ci_attempt or last.number for each in earlier.filter(attempt=last))
        if said.attempt < latest:
            raise ConflictError(
                f"Attempt {latest} of {last.job} is here already, so attempt {said.attempt}"
                " comes too late. Upload attempts in their order."
            )
        return said.attempt == latest
    # With no number to go by, a test that runs again is what makes a new attempt.
    known = _file_digests(last) if previous.attempt.outside_node == _node(said) else set()
    reports = [file for file in files if file.part == Part.JUNIT and file.digest not in known]
    if not reports:
        says_how_it_ended = said.exit_code is not None and last.exit_code is not None
        return bool(last.counts.get("tests")) or not says_how_it_ended
    if not last.counts.get("tests"):
        return last.outcome == Outcome.PASSED or not (last.problems or last.exit_code)
    report = read_reports(last, [ReportFile(FileKind.JUNIT, f.name, f.path) for f in reports])
    held = set(last.results.values_list("series__test__digest", flat=True))
    return held.isdisjoint(name_digest(result.name) for result in report.results)


def _node(said: OutsideJob) -> str:
    return storable(said.node, 200) or "unknown"


def _file_digests(attempt: Attempt) -> set[str]:
    return {each for upload in attempt.uploads.all() for each in upload.file_digests}


def _next_attempt(run: Run, last: Attempt | None, said: OutsideJob) -> Attempt:
    if last:
        job = last.job
    else:
        spec = JobSpec(name=said.job, pool=said.pool, run="")
        pool = Pool.objects.get_or_create(name=said.pool)[0]
        job = Job.objects.create(run=run, name=said.job, pool=pool, plan=spec.model_dump(), cards=0)
    return Attempt.objects.create(
        job=job,
        number=max(last.number + 1 if last else 1, said.attempt or 1),
        cause=Cause.RERUN if last else Cause.FIRST,
        state=State.PROCESSING,
        ending=Ending.EXITED,
        outside_node=_node(said),
        quarantines=quarantine.in_force(job),
    )


def _record(
    attempt: Attempt, revision: Revision, said: OutsideJob, files: list[Received], digest: str
) -> None:
    known = _file_digests(attempt)
    fresh = {file.digest: file for file in files if file.digest not in known}
    upload_files.attach(attempt, list(fresh.values()), said.python)
    attempt.uploads.create(
        digest=digest,
        file_digests=list(fresh),
        ci_run=said.ci_run,
        ci_attempt=said.attempt,
        pull_request=revision.pr,
        problems=[_not_found(path, attempt) for path in said.missing],
    )
    # The conclusion starts again from all the files. It finds these anew if they still hold.
    outside_any_test = attempt.failures.filter(series=None).values("diagnosis")
    attempt.diagnoses.filter(pk__in=outside_any_test).delete()
    attempt.problems = [each for upload in attempt.uploads.all() for each in upload.problems]
    attempt.notes, attempt.summary, attempt.ended_at = [], "", timezone.now()
    if said.exit_code is not None:
        attempt.exit_code = attempt.exit_code or said.exit_code
    if attempt.believed_exit_code is None:
        attempt.summary = _ONLY_A_LOG
    changed = ("problems", "notes", "summary", "ended_at", "exit_code", "environment", "log_sealed")
    attempt.save(update_fields=changed)


def _not_found(path: str, attempt: Attempt) -> str:
    """It stands for the attempt: a mistyped path looks just like a part of the job that crashed."""
    return (
        f"No report was found at {storable(path, 300)}. If that path is wrong,"
        f" upload all the job's files again with --attempt {attempt.number + 1}."
    )
