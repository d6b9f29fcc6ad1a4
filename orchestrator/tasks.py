from orchestrator.celery import CONCLUDE_TASK, SEAL_LOGS_TASK, app
from orchestrator.services import conclusion, logs

app.task(name=CONCLUDE_TASK)(conclusion.conclude)
app.task(name=SEAL_LOGS_TASK)(logs.seal_finished_logs)
