"""Encrypts what the server must be able to read back: project secrets and git credentials."""

import base64

from cryptography.fernet import Fernet, InvalidToken
from django.utils.crypto import salted_hmac

from orchestrator.errors import ConflictError


def encrypt(text: str) -> str:
    return _cipher().encrypt(text.encode()).decode()


def decrypt(stored: str, what: str) -> str:
    try:
        return _cipher().decrypt(stored).decode()
    except InvalidToken:
        raise ConflictError(
            f"Cannot decrypt {what}: TESTYARD_SECRET_KEY has changed since it was saved."
            " Restore the key, or save the value again."
        ) from None


def _cipher() -> Fernet:
    key = salted_hmac("testyard.encryption", "", algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))
