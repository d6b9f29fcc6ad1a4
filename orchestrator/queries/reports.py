from orchestrator.models import Attempt
from orchestrator.parsers.attempt_report import AttemptReport, ReportFile, read_attempt
from orchestrator.storage.attempt_files import file_path
from workers.protocol.messages import FileKind


def report_of(attempt: Attempt) -> AttemptReport:
    """Read an attempt's raw reports."""
    files = [
        ReportFile(FileKind(file.kind), file.name, file_path(attempt.pk, file.key))
        for file in attempt.files.filter(kind__in=[FileKind.PYTEST_STREAM, FileKind.JUNIT])
    ]
    return read_attempt(files, attempt.selection)
