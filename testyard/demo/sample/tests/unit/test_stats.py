import statistics

import pytest

from ferrite import stats


@pytest.mark.parametrize("offset", [0, 1e3, 1e9])
def test_variance_survives_a_large_mean(offset):
    values = [offset + each for each in (4, 7, 13, 16)]
    running = stats.Running()
    for value in values:
        running.add(value)
    assert running.variance == pytest.approx(statistics.variance(values))


@pytest.mark.parametrize(("share", "expected"), [(0, 1), (0.5, 2.5), (1, 4)])
def test_quantile(share, expected):
    assert stats.quantile([4, 1, 3, 2], share) == expected
