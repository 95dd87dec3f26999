/* What the kernels need to be written once and vectorize on both NEON and x86. */
#pragma once
#include <stdint.h>

/* A VECTORIZED function is compiled for AVX2 too, and the loader picks what the CPU has. */
#if defined(__x86_64__) && defined(__GLIBC__) && __GNUC__ >= 12
#define VECTORIZED __attribute__((target_clones("arch=x86-64-v3", "default")))
#elif defined(__x86_64__) && defined(__GLIBC__)
#define VECTORIZED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORIZED __attribute__((noinline))
#endif

/* Helpers must be inlined to share their caller's instruction set. */
#define INLINED __attribute__((always_inline))

#if defined(__x86_64__)
#define LANES 8
#else
#define LANES 4
#endif

/* One register of floats, at any address. */
typedef float floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

typedef int32_t lane_bits __attribute__((vector_size(4 * LANES)));
#define splat(x) ((float)(x) - (floats){0})
/* A float has the sign of its bits as an integer, and an integer maximum is one instruction. */
#define positive_part(x) ({ \
    lane_bits x_ = (lane_bits)(x); \
    for (int i_ = 0; i_ < LANES; i_++) x_[i_] = x_[i_] > 0 ? x_[i_] : 0; \
    (floats)x_; })
#if LANES == 8
#define sum_lanes(x) ({ \
    floats x_ = (x); \
    x_ += (floats){x_[4], x_[5], x_[6], x_[7], x_[0], x_[1], x_[2], x_[3]}; \
    x_ += (floats){x_[2], x_[3], x_[0], x_[1], x_[6], x_[7], x_[4], x_[5]}; \
    x_[0] + x_[1]; })
#else
#define sum_lanes(x) ({ \
    floats x_ = (x); \
    x_ += (floats){x_[2], x_[3], x_[0], x_[1]}; \
    x_[0] + x_[1]; })
#endif

/* sum + x * y[lane]. NEON has it as one instruction, so that one load serves four products.
   Volatile keeps the written order: GCC's own hoists the loads and spills the sums. */
#if defined(__aarch64__)
#define HAS_LANE_MULTIPLY 1
#define FMLA(lane) __asm__ volatile("fmla %0.4s, %1.4s, %2.s[" #lane "]" : "+w"(sum) : "w"(x), "w"(y))
static inline INLINED floats add_lane_product(floats sum, floats x, floats y, int lane) {
    if (lane == 0) FMLA(0); else if (lane == 1) FMLA(1); else if (lane == 2) FMLA(2); else FMLA(3);
    return sum;
}
#else
#define HAS_LANE_MULTIPLY 0
#define add_lane_product(sum, x, y, lane) ((sum) + (x) * (y)[lane])
#endif

/* Two and four bytes at any address. */
typedef uint16_t byte_pair __attribute__((aligned(1), may_alias));
typedef uint32_t packed __attribute__((aligned(1), may_alias));
