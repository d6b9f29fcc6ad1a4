import os

from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "testyard.settings")
application = get_wsgi_application()

from orchestrator.services import pulse  # noqa: E402  (models need the apps loaded)

pulse.start()
