"""Sequential minimal optimization (SMO) of a support vector machine's dual problem."""

from libc.math cimport INFINITY

cdef float MIN_CURVATURE = 1e-9  # avoids a division by zero for two equal samples


def solve_smo(const float[:, ::1] gram, const double[::1] lower_bounds,
              const double[::1] upper_bounds, double[::1] duals, double[::1] gradients,
              double tolerance, int max_step_count):
    """Optimize `duals` (y * alpha) in place within their bounds at constant sum; return the bias.

    `gradients` holds y - gram @ duals, and is updated with them. Each step changes the pair of
    duals with the highest second-order gain.
    """
    cdef Py_ssize_t count = duals.shape[0], i, up = 0, down = 0
    cdef double max_gradient, min_gradient, gap, gain, best_gain, curvature, step
    if gram.shape[0] != count or gram.shape[1] != count:
        raise ValueError(f"gram must have shape {(count, count)}, not {(<object>gram).shape}")
    if not lower_bounds.shape[0] == upper_bounds.shape[0] == gradients.shape[0] == count:
        raise ValueError(f"lower_bounds, upper_bounds and gradients must have length {count}, not "
                         f"{(lower_bounds.shape[0], upper_bounds.shape[0], gradients.shape[0])}")
    with nogil:
        while True:
            max_gradient, min_gradient, best_gain = -INFINITY, INFINITY, 0
            for i in range(count):
                if duals[i] < upper_bounds[i] and gradients[i] > max_gradient:
                    up, max_gradient = i, gradients[i]
            for i in range(count):
                if duals[i] > lower_bounds[i]:
                    min_gradient, gap = min(min_gradient, gradients[i]), max_gradient - gradients[i]
                    if gap > 0:
                        curvature = max(gram[up, up] + gram[i, i] - 2 * gram[up, i], MIN_CURVATURE)
                        gain = gap * gap / curvature
                        if gain > best_gain:
                            down, best_gain, step = i, gain, gap / curvature
            if not max_gradient - min_gradient > tolerance or best_gain == 0 or max_step_count <= 0:
                break
            max_step_count -= 1
            step = min(step, upper_bounds[up] - duals[up], duals[down] - lower_bounds[down])
            duals[up] = min(duals[up] + step, upper_bounds[up])
            duals[down] = max(duals[down] - step, lower_bounds[down])
            for i in range(count):
                gradients[i] -= step * (gram[up, i] - gram[down, i])
    return (max_gradient + min_gradient) / 2
