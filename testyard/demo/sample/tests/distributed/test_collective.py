import time

import pytest

from ferrite import collective


def test_scatter_gives_each_card_a_share():
    assert collective.scatter(list(range(8))) == [[0, 1], [2, 3], [4, 5], [6, 7]]


@pytest.mark.parametrize("length", [1, 64, 4096])
def test_all_reduce(length):
    assert collective.all_reduce([[1.0] * length] * 4) == [4.0] * length


def test_training_steps_agree():
    weights = [0.0, 0.0]
    for _ in range(5):
        time.sleep(0.15)  # A simulated card takes no time of its own.
        gradient = collective.all_reduce([[card, 1.0] for card in range(4)], mean=True)
        weights = [w - 0.1 * g for w, g in zip(weights, gradient, strict=True)]
    assert weights == pytest.approx([-0.75, -0.5])
