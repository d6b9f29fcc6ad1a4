"""Hiding secrets in a stream of bytes, wherever its chunks happen to be cut."""

MASK = b"***"
# Shorter lines of a secret, such as the braces of a JSON key, would hide ordinary output.
SHORTEST_LINE = 8


def written_forms(secrets: list[str]) -> list[bytes]:
    """The ways in which these secrets come out in logs, JSON and XML."""
    if not secrets:
        return []
    # Imported late: most jobs have no secrets, and every job waits for this module.
    import html
    import json
    from urllib.parse import quote

    texts = set()
    for secret in secrets:
        lines = [line.strip() for line in secret.splitlines()]
        texts |= {secret.strip(), *(line for line in lines if len(line) >= SHORTEST_LINE)}
    # Python's repr comes first: a failed assertion is quoted once by pytest, then by the report.
    texts |= {repr(text)[1:-1] for text in texts}
    forms = set()
    for text in texts - {""}:
        element = html.escape(text, quote=False)
        attribute = element.replace('"', "&quot;")
        xml = {element, attribute, attribute.replace("'", "&apos;"), html.escape(text)}
        xml |= {form.replace("\n", "&#10;") for form in xml}
        xml |= {form.encode("ascii", "xmlcharrefreplace").decode() for form in xml}
        forms |= xml | {
            text,
            text.replace("\n", "\r\n"),
            json.dumps(text)[1:-1],
            json.dumps(text, ensure_ascii=False)[1:-1],
            quote(text, safe="", errors="replace"),
        }
    encodings = ("utf-8", "gb18030")
    return sorted({form.encode(encoding, "replace") for form in forms for encoding in encodings})


class Masker:
    """Replaces each stretch of overlapping secrets with one mask."""

    def __init__(self, forms: list[bytes]) -> None:
        self._forms = forms
        self._held = b""
        self._masked = 0
        """How many of the held bytes lie under a mask that has been written."""

    def feed(self, chunk: bytes) -> bytes:
        """What can be written now. Only an ending that may begin a secret is held back."""
        if not self._forms:
            return chunk
        data = self._held + chunk
        return self._release(data, min(_unfinished_start(data, form) for form in self._forms))

    def finish(self) -> bytes:
        return self._release(self._held, len(self._held))

    def _release(self, data: bytes, limit: int) -> bytes:
        matches = []
        for form in self._forms:
            start = data.find(form)
            while 0 <= start < limit:
                matches.append((start, start + len(form)))
                start = data.find(form, start + 1)
        pieces = []
        position = self._masked
        for start, end in sorted(matches):
            if start >= position:
                pieces += [data[position:start], MASK]
            position = max(position, end)
        pieces.append(data[position:limit])
        self._held, self._masked = data[limit:], max(position - limit, 0)
        return b"".join(pieces)


def _unfinished_start(data: bytes, form: bytes) -> int:
    start = data.find(form[0], max(len(data) - len(form) + 1, 0))
    while start >= 0 and not form.startswith(data[start:]):
        start = data.find(form[0], start + 1)
    return len(data) if start < 0 else start
