cpdef find_map_peak(const float[:, ::1] scores, float x, float y, int radius)
cpdef find_peaks(const float[:, :, ::1] network, const float[:, ::1] gradient,
                 const float[:, ::1] color, const float[:, ::1] ferns, float width, float height,
                 float[:, ::1] out)
