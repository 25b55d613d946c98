// Finds the value at a given position in each group's order, without sorting. Each pass settles the
// next few bits of its sort key, from a histogram of the rows that have the bits settled so far.
#include "/io/sparknccl/internal/table/values.cuh"
#include "groups.cuh"

#define SIGN 0x8000000000000000ULL

__device__ inline double position_of(i64 count, double fraction) {
  return __dmul_rn((double)(count - 1), fraction);
}

// `skipped` becomes the number of values before the wanted one.
extern "C" __global__ void start(int groups, const i64* counts, double fraction, int upper, i64* skipped) {
  i64 group = thread_index();
  if (group >= groups) return;
  double position = position_of(counts[group], fraction);
  skipped[group] = (i64)(upper ? ceil(position) : floor(position));
}

// A digit is `width` bits of a key, above its lowest `shift`.
extern "C" __global__ void count_digits(GROUPS, const double* values, const unsigned* validity,
                                        const i64* weights, const u64* settled, int shift,
                                        int width, u64* histograms) {
  FOR_EACH_ROW;
  if (!is_valid(validity, row)) return;
  u64 leading = ((u64)sort_key(values[row]) ^ SIGN) >> shift;
  if (leading >> width == settled[group]) {
    atomicAdd(histograms + (cell << width) + (leading & ((1 << width) - 1)), (u64)weights[row]);
  }
}

extern "C" __global__ void settle_digit(int groups, int width, const i64* histograms, i64* skipped, u64* settled) {
  i64 group = thread_index();
  if (group >= groups) return;
  const i64* histogram = histograms + (group << width);
  i64 left = skipped[group];
  int digit = 0;
  while (digit < (1 << width) - 1 && left >= histogram[digit]) left -= histogram[digit++];
  skipped[group] = left;
  settled[group] = settled[group] << width | digit;
}

// The steps are Spark's, and none may be fused with the next.
extern "C" __global__ void interpolate(int groups, const i64* counts, double fraction, int adds_difference,
                                       const u64* lower, const u64* upper, double* results) {
  i64 group = thread_index();
  if (group >= groups) return;
  double position = position_of(counts[group], fraction);
  double low = of_sort_key(lower[group] ^ SIGN);
  double high = of_sort_key(upper[group] ^ SIGN);
  double past = position - floor(position);
  if (lower[group] == upper[group]) {
    results[group] = low;
  } else if (adds_difference) {
    results[group] = __dadd_rn(low, __dmul_rn(past, high - low));
  } else {
    results[group] = __dadd_rn(__dmul_rn(ceil(position) - position, low), __dmul_rn(past, high));
  }
}
