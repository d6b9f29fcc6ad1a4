"""The product's settings. conftest.py points them at private servers when a test needs one."""

from testyard.settings import *  # noqa: F403

SECRET_KEY = "only for tests"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Or each test client would list all the static files first.
WHITENOISE_AUTOREFRESH = True
