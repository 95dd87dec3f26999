from libc.stdint cimport uint8_t, uint16_t

cpdef extract_window(const uint8_t[:, :, :] frame, (double, double, double, double) region,
                     uint8_t[:, :, ::1] pixels, uint16_t[:, ::1] bins, uint8_t[:, :, ::1] planes,
                     float[:, :, :, ::1] spectrum)
