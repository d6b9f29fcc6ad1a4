import random

import pytest

from ferrite import linalg

SIZE = 90


def random_matrix(rows, columns):
    numbers = random.Random(rows * columns)
    return [[numbers.uniform(-1, 1) for _ in range(columns)] for _ in range(rows)]


@pytest.mark.parametrize("size", [1, 2, 3, 5, 8, 13, 21, 34])
def test_identity_changes_nothing(size):
    matrix = random_matrix(size, size)
    assert linalg.matmul(matrix, linalg.identity(size)) == matrix


@pytest.mark.parametrize(("rows", "columns"), [(1, 4), (4, 1), (3, 7), (16, 9)])
def test_product_has_the_outer_shape(rows, columns):
    product = linalg.matmul(random_matrix(rows, 5), random_matrix(5, columns))
    assert (len(product), len(product[0])) == (rows, columns)


def test_large_product_is_symmetric():
    matrix = random_matrix(SIZE, SIZE)
    product = linalg.matmul(matrix, linalg.transpose(matrix))
    assert product == linalg.transpose(product)


def test_solve():
    assert linalg.solve([[2, 1], [1, 3]], [3, 5]) == pytest.approx([0.8, 1.4])


def test_solve_needs_pivoting():
    assert linalg.solve([[0, 1], [1, 0]], [2, 3]) == [3, 2]


def test_inverse_of_hilbert_matrix():
    hilbert = [[1 / (row + column + 1) for column in range(12)] for row in range(12)]
    product = linalg.matmul(hilbert, linalg.inverse(hilbert))
    assert product[0] == pytest.approx(linalg.identity(12)[0], abs=1e-9)
