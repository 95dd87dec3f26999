"""The linear assignment problem. SciPy's solver would add its import time to the daemon's start."""

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]


def find_best_matching(weights: NDArray[np.floating]) -> tuple[Indices, Indices]:
    """Return the rows and the columns of the pairs with the maximum total weight.

    A pair whose weight is not positive is never matched.
    """
    is_positive = weights > 0
    rows, columns = np.flatnonzero(is_positive.any(axis=1)), np.flatnonzero(is_positive.any(axis=0))
    costs = np.where(is_positive, -weights, 0.0)[np.ix_(rows, columns)]
    if len(rows) <= len(columns):
        columns = columns[_assign_rows(costs)]
    else:
        rows = rows[_assign_rows(costs.T)]
    is_matched = is_positive[rows, columns]
    return rows[is_matched], columns[is_matched]


def _assign_rows(costs: NDArray[np.floating]) -> Indices:
    """Return each row's column, by the Hungarian method with shortest augmenting paths."""
    row_count, column_count = costs.shape
    row_potentials, column_potentials = np.zeros(row_count), np.zeros(column_count)
    row_by_column, column_by_row = np.full(column_count, -1), np.full(row_count, -1, np.intp)
    for start_row in range(row_count):
        distances, predecessors = np.full(column_count, np.inf), np.full(column_count, -1)
        is_visited, row, distance = np.zeros(column_count, bool), start_row, 0.0
        while row >= 0:
            candidates = distance + costs[row] - row_potentials[row] - column_potentials
            is_shorter = ~is_visited & (candidates < distances)
            distances[is_shorter], predecessors[is_shorter] = candidates[is_shorter], row
            column = np.where(is_visited, np.inf, distances).argmin()
            is_visited[column], row, distance = True, row_by_column[column], distances[column]
        is_visited[column] = False
        slack = distance - distances[is_visited]
        row_potentials[start_row] += distance
        row_potentials[row_by_column[is_visited]] += slack
        column_potentials[is_visited] -= slack
        while column >= 0:
            row = row_by_column[column] = predecessors[column]
            column_by_row[row], column = column, column_by_row[row]
    return column_by_row
