import json
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workers.supervisor.masking import Masker, written_forms

AWKWARD = "p<a>ss&\"w'o\\rd-密码"
KEY = "-----BEGIN KEY-----\nMIIEvQIBADANBg\n}\n-----END KEY-----\n"
FEW_LETTERS = st.text("ab\n", max_size=6).map(str.encode)


def mask(forms, *chunks):
    masker = Masker(forms)
    return b"".join(map(masker.feed, chunks)) + masker.finish()


@given(st.lists(FEW_LETTERS.filter(bool), max_size=3), st.lists(FEW_LETTERS, max_size=8))
def test_no_secret_survives_and_the_cuts_between_chunks_make_no_difference(forms, chunks):
    whole = b"".join(chunks)
    masked = mask(forms, *chunks)
    assert masked == mask(forms, whole)
    assert not any(form in masked for form in forms)
    assert (masked == whole) == (not any(form in whole for form in forms))


def test_overlapping_secrets_leave_no_part_of_either():
    assert mask([b"abcd", b"cdef"], b"<abc", b"def>") == b"<***>"


def test_only_a_possible_beginning_of_a_secret_is_held_back():
    masker = Masker([b"hunter2"])
    assert [masker.feed(b"a line\n"), masker.feed(b"to hunt")] == [b"a line\n", b"to "]
    assert masker.finish() == b"hunt"


@pytest.mark.parametrize("secret", [AWKWARD, KEY.strip()])
def test_reports_stay_valid_and_lose_the_secret(secret):
    forms = written_forms([secret])
    case = ElementTree.Element("failure", message=secret)
    case.text = secret
    for encoding in ("utf-8", "us-ascii"):
        read = ElementTree.fromstring(mask(forms, ElementTree.tostring(case, encoding)))
        assert (read.get("message"), read.text) == ("***", "***")
    assert json.loads(mask(forms, json.dumps([secret, repr(secret)]).encode())) == ["***", "'***'"]


def test_single_lines_of_a_long_secret_are_hidden_but_not_its_braces():
    assert mask(written_forms([KEY, ""]), b"[rank 0] MIIEvQIBADANBg\n}\n") == b"[rank 0] ***\n}\n"
