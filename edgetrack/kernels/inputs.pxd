from libc.stdint cimport uint8_t

cpdef write_crop_input(const uint8_t[:, :, ::1] yuv, float[:, ::1] colors, bint is_template,
                       float[:, :, :] image, float[:, :, :] cells)
