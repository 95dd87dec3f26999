cdef extern from "vector.h" nogil:
    # Return types that carry vector.h's function attributes through Cython.
    ctypedef void vectorized "VECTORIZED void"
    ctypedef void inlined "INLINED void"

    # Cython takes this for one float; C does the same arithmetic on LANES of them.
    ctypedef float floats
    enum: LANES, HAS_LANE_MULTIPLY
    floats splat(float)
    floats positive_part(floats)
    float sum_lanes(floats)
    floats add_lane_product(floats, floats, floats, int)

    ctypedef unsigned short byte_pair
    ctypedef unsigned int packed
    void prefetch "__builtin_prefetch"(const void*)
