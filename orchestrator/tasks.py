from orchestrator.celery import CONCLUDE_TASK, app
from orchestrator.services import conclusion

app.task(name=CONCLUDE_TASK)(conclusion.conclude)
