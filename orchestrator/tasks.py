from orchestrator.celery import CONCLUDE_TASK, GITHUB_TASK, app
from orchestrator.services import conclusion
from orchestrator.services.github import background

app.task(name=CONCLUDE_TASK)(conclusion.conclude)
app.task(name=GITHUB_TASK)(background.start_handling)
