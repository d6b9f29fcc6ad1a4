import pytest

from ferrite import linalg, stats


def test_shapes_must_agree():
    with pytest.raises(ValueError, match="cannot multiply"):
        linalg.matmul([[1, 2]], [[1, 2]])


def test_singular_matrix_is_refused():
    with pytest.raises(ValueError, match="singular"):
        linalg.solve([[1, 2], [2, 4]], [1, 1])


def test_share_must_be_a_fraction():
    with pytest.raises(ValueError, match="between"):
        stats.quantile([1, 2], 50)


def test_one_value_has_no_variance():
    assert stats.Running().variance == 0


def test_trace():
    assert linalg.trace(linalg.inverse([[2, 0], [0, 4]])) == 0.75
