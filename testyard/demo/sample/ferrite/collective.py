"""Operations across the cards that a job has leased."""

import os

import paddle


def world_size():
    return len(os.environ["TESTYARD_CARDS"].split(","))


def scatter(values):
    share, rest = divmod(len(values), world_size())
    if rest:
        raise ValueError(f"{len(values)} values do not divide among {world_size()} cards")
    return [values[start : start + share] for start in range(0, len(values), share)]


def all_reduce(per_card, mean=False):
    totals = paddle.all_reduce(per_card)
    if mean:
        return [total / len(per_card) for total in totals]
    return totals
