from libc.stdint cimport int8_t, int32_t, uint8_t

cpdef compute_fern_scores(const uint8_t[:, :, ::1] planes, const int32_t[:, :, ::1] tests,
                          const int8_t[:, ::1] tables, float gain, float[:, :] out)
