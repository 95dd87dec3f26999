from .vector cimport vectorized

cdef vectorized compute_max_product(const float* x, const float* rows, Py_ssize_t count,
                                    Py_ssize_t length, float* out) noexcept nogil

cpdef sample_grid(const float[:, :, :] features, double x, double y, double width, double height,
                  float[:, :, ::1] out)
