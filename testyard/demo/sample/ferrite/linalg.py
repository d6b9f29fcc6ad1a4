"""Dense linear algebra on lists of rows."""

import paddle


def transpose(matrix):
    return [list(column) for column in zip(*matrix, strict=True)]


def identity(size):
    return [[float(row == column) for column in range(size)] for row in range(size)]


def matmul(left, right):
    if len(left[0]) != len(right):
        raise ValueError(f"cannot multiply {len(left[0])} columns by {len(right)} rows")
    columns = transpose(right)
    return [[paddle.dot(row, column) for column in columns] for row in left]


def trace(matrix):
    return sum(row[index] for index, row in enumerate(matrix))


def solve(matrix, targets):
    rows = [[*row, target] for row, target in zip(matrix, targets, strict=True)]
    for step in range(len(rows)):
        best = max(range(step, len(rows)), key=lambda index: abs(rows[index][step]))
        rows[step], rows[best] = rows[best], rows[step]
        if rows[step][step] == 0:
            raise ValueError("the matrix is singular")
        pivot = [value / rows[step][step] for value in rows[step]]
        rows = [[a - row[step] * b for a, b in zip(row, pivot, strict=True)] for row in rows]
        rows[step] = pivot
    return [row[-1] for row in rows]


def inverse(matrix):
    return transpose([solve(matrix, column) for column in identity(len(matrix))])
