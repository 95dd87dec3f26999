from libc.stdint cimport uint8_t


cdef class BoxPrediction:
    cdef double corrections[4]  # x and y in box sizes; the logarithms of width and height factors
    cdef double errors[4]  # the mean error to expect in each
    cdef double match_logit  # that the crop shows the template's object


cdef class Template:
    cdef object tokens, cells  # the features inside its box, and its color likelihood
    cdef float[:, ::1] colors  # of `write_crop_input`


cdef class BoxRegressor:
    cdef Template template
    cdef uint8_t[:, :, ::1] crop
    cdef double bias[4]

    cdef BoxPrediction predict(self, const uint8_t[:, :, :] frame, box, double bias_weight)
    cdef extract_crop(self, const uint8_t[:, :, :] frame, box)
