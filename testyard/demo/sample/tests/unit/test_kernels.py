import pytest

from ferrite import kernels


def test_gather():
    assert kernels.gather([5.0, 6.0, 7.0], [0, 1]) == [5.0, 6.0]


def test_gather_last():
    assert kernels.gather([5.0, 6.0, 7.0], [2]) == [7.0]


@pytest.mark.parametrize("scale", [1, 100, 10_000])
def test_softmax_sums_to_one(scale):
    assert sum(kernels.softmax([scale, 2 * scale, -scale])) == pytest.approx(1)


@pytest.mark.parametrize(("value", "expected"), [(-1, -0.1587), (0, 0), (2, 1.9545)])
def test_gelu(value, expected):
    assert kernels.gelu(value) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("width", [8, 64, 512])
def test_rms_norm(width):
    assert kernels.rms_norm([3.0] * width) == pytest.approx([1.0] * width)
