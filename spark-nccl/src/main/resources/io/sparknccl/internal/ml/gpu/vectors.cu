// An optimiser's work on vectors. Vec.java and Formula.java define the terms.
#include "losses.cuh"

// Starts a kernel that has a thread for each element.
#define FOR_EACH_ELEMENT             \
  const count_t i = thread_number(); \
  if (i >= length) return

__device__ inline double element(const double* vector, count_t i) {
  return vector == nullptr ? 0 : vector[i];
}

__device__ inline int sign(double value) { return (value > 0) - (value < 0); }

__device__ inline double clamp(double value, double least, double most) {
  return value < least ? least : value > most ? most : value;
}

__device__ inline double breakpoint(double from, double speed, double least, double most) {
  return speed == 0 ? infinity() : ((speed < 0 ? least : most) - from) / speed;
}

#define FORMULA(name, value)                                                              \
  extern "C" __global__ void name(count_t length, double* out, double t, const double* A, \
                                  const double* B, const double* C, const double* D) {    \
    FOR_EACH_ELEMENT;                                                                     \
    [[maybe_unused]] const double a = A[i], b = element(B, i), c = element(C, i),         \
                                  d = element(D, i);                                      \
    out[i] = value;                                                                       \
  }

FORMULA(SCALED, t * a)
FORMULA(SUM, a + t * b)
FORMULA(PRODUCT, a * b)
FORMULA(MAGNITUDE, t * fabs(a))
FORMULA(WHERE_POSITIVE, b > 0 ? a : 0)
FORMULA(OPPOSING, a * b < 0 ? a : 0)
FORMULA(PSEUDO_GRADIENT, a > 0 || (a == 0 && b < -c) ? b + c : a < 0 || b > c ? b - c : c == 0 ? b : 0)
FORMULA(STEP_IN_ORTHANT, sign(a + t * b) == sign(a == 0 ? -c : a) ? a + t * b : 0)
FORMULA(STEP_IN_BOUNDS, clamp(a + t * b, c, d))
FORMULA(BREAKPOINT, breakpoint(a, b, c, d))
FORMULA(STEP_TO_BOUNDS, breakpoint(a, b, c, d) <= t ? (b < 0 ? c : d) : clamp(a + t * b, c, d))
FORMULA(FREE, a == b || a == c ? 0 : 1)

// Each of `threads`, a multiple of the columns, adds up some elements of one column, or finds
// their least. NaN counts as the least.
extern "C" __global__ void fold(count_t length, const double* __restrict__ values,
                                const double* __restrict__ factors, int columns, int least,
                                int threads, double* __restrict__ totals) {
  const count_t own = thread_number();
  if (own >= threads) return;
  double total = least ? infinity() : 0;
#pragma unroll 4
  for (count_t i = own, row = own / columns; i < length; i += threads, row += threads / columns) {
    const double value = factors == nullptr ? values[i] : values[i] * factors[row];
    total = !least ? total + value : value < total || value != value ? value : total;
  }
  totals[own] = total;
}

extern "C" __global__ void scale_rows(count_t length, double* out, const double* source,
                                      const double* factors, int columns) {
  FOR_EACH_ELEMENT;
  out[i] = source[i] * factors[(int)i / columns];
}

extern "C" __global__ void add_to_rows(count_t length, double* out, const double* row,
                                       const double* factors, int columns) {
  FOR_EACH_ELEMENT;
  out[i] += factors[(int)i / columns] * row[(int)i % columns];
}

// `found` starts with a count, from 0, and the positions follow it.
extern "C" __global__ void between(count_t length, const double* values, double above, double most,
                                   int* found) {
  FOR_EACH_ELEMENT;
  if (values[i] > above && values[i] <= most) found[1 + atomicAdd(found, 1)] = i;
}

extern "C" __global__ void gather(count_t length, double* out, const double* values,
                                  const int* positions) {
  FOR_EACH_ELEMENT;
  out[i] = values[positions[i]];
}
