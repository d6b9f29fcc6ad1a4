"""Refusals. Their messages are written for the person who asked."""


class RefusalError(Exception):
    code = "refused"


class InvalidError(RefusalError):
    code = "invalid"


class NotFoundError(RefusalError):
    code = "not_found"


class UnauthorizedError(RefusalError):
    code = "unauthorized"


class ForbiddenError(RefusalError):
    code = "forbidden"


class TooLargeError(RefusalError):
    code = "too_large"


class ConflictError(RefusalError):
    code = "conflict"


class StaleError(ConflictError):
    code = "stale"


class SupersededError(ConflictError):
    code = "superseded"
