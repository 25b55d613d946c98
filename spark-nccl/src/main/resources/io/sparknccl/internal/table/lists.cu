// Checks a column of arrays or ML vectors. The parameters are those of ListColumn.
#include "columns.cuh"

// It starts as zeros.
struct Findings {
  unsigned longest;
  unsigned complement_of_shortest;
  unsigned malformed;
  unsigned not_finite;
};

// Rows nearly always agree, so a read spares almost every atomic.
__device__ inline void raise_to(unsigned* maximum, unsigned value) {
  if (*(volatile unsigned*)maximum < value) atomicMax(maximum, value);
}

// Each row has `lanes` threads. Values are checked only if they are given.
extern "C" __global__ void inspect(int rows, int lanes, const unsigned* validity,
                                   const signed char* kinds, const int* sizes,
                                   const unsigned* size_validity, const int* index_offsets,
                                   const int* indices, const int* offsets, const double* values,
                                   Findings* found) {
  i64 row = thread_index() / lanes;
  int lane = threadIdx.x % lanes;
  if (row >= rows || !is_valid(validity, row)) return;
  int count = offsets[row + 1] - offsets[row];
  int length = count;
  if (kinds != nullptr && kinds[row] != DENSE) {
    length = sizes[row];
    const int* own = indices + index_offsets[row];
    bool sound = kinds[row] == SPARSE && is_valid(size_validity, row) && length >= 0 &&
                 index_offsets[row + 1] - index_offsets[row] == count;
    for (i64 i = lane; sound && i < count; i += lanes) {
      sound = own[i] < length && own[i] > (i == 0 ? -1 : own[i - 1]);
    }
    if (!sound) found->malformed = 1;
  }
  for (i64 i = lane; values != nullptr && i < count; i += lanes) {
    if (!isfinite(values[offsets[row] + i])) found->not_finite = 1;
  }
  if (lane == 0) {
    raise_to(&found->longest, length);
    raise_to(&found->complement_of_shortest, ~length);
  }
}
