from .vector cimport floats, vectorized

cdef Py_ssize_t count_vectors(str name, const float[:, :, :, ::1] spectrum,
                              Py_ssize_t channel_count) except -1
cdef vectorized transform_features(const floats* features, Py_ssize_t vector_count,
                                   floats* out) noexcept nogil

cpdef update_mean_spectrum(const float[:, :, :, ::1] sample, double dx, double dy, float rate,
                           float[:, :, :, ::1] mean)
cpdef compute_response(const float[:, :, :, ::1] sample, const float[:, :, :, ::1] taps,
                       float[:, ::1] out)
cpdef solve_ridge_filter(const float[:, :, :, ::1] sample, const float complex[:, ::1] label,
                         float ridge, const float[:, ::1] mask, float[:, :, :, ::1] taps)
