// Folds cuDF columns into one row of totals, or into a row for each position.
#include "states.cuh"

#define BLOCK 256

// The input, as in ListColumn; how to fold it; and the arrays of RowTotals.
#define PARAMETERS                                                                                \
  int rows, const unsigned *validity, const signed char *kinds, const int *index_offsets,         \
      const int *indices, const int *offsets, const void *data, const unsigned *data_validity,    \
      int kind, double unit, int fold, int width, int length, i64 *states, u64 *values,           \
      u64 *counts, int *locks

extern "C" __global__ void start(i64* states, i64 count, int fold) {
  if (thread_index() < count) states[thread_index()] = neutral_word(fold);
}

// Folds all dense rows into the totals' only row. A block has `across` positions, and strides down
// the rows; `tiles` blocks side by side cover the length. `present` rows are not null.
extern "C" __global__ void fold_down(PARAMETERS, int across, int tiles, i64 present) {
  __shared__ State partial[BLOCK];
  __shared__ int partial_count[BLOCK];
  i64 position = (i64)(blockIdx.x % tiles) * across + threadIdx.x % across;
  int down = BLOCK / across;
  i64 first = (i64)(blockIdx.x / tiles) * down + threadIdx.x / across;
  i64 stride = (i64)(gridDim.x / tiles) * down;
  State total = state_of(neutral_word(fold), neutral_word(fold));
  int count = 0;
  for (i64 row = first; position < length && row < rows; row += stride) {
    if (!is_valid(validity, row) || (kinds != nullptr && kinds[row] != DENSE)) continue;
    i64 at = offsets == nullptr ? row : offsets[row] + position;
    if (is_valid(data_validity, at)) {
      combine(total, state_at(data, kind, unit, fold, at), fold);
      count++;
    }
  }
  for (int half = BLOCK / 2; half >= across; half /= 2) {
    partial[threadIdx.x] = total;
    partial_count[threadIdx.x] = count;
    __syncthreads();
    if (threadIdx.x < half) {
      combine(total, partial[threadIdx.x + half], fold);
      count += partial_count[threadIdx.x + half];
    }
    __syncthreads();
  }
  if (threadIdx.x < across && count > 0) {
    publish(total, fold, width, states + position * width, locks + position % LOCKS);
    if (counts != nullptr) atomicAdd(counts + position, (u64)count);
  }
  if (thread_index() == 0) atomicAdd(values, (u64)present);
}

// Folds element by element, with `lanes` threads for each row. By position, row r goes to the
// totals' row first + r. Otherwise only sparse rows are folded, into the totals' only row.
extern "C" __global__ void fold_each(PARAMETERS, int lanes, i64 first, int by_position) {
  i64 row = thread_index() / lanes;
  int lane = threadIdx.x % lanes;
  if (row >= rows || !is_valid(validity, row)) return;
  bool sparse = kinds != nullptr && kinds[row] != DENSE;
  if (!sparse && !by_position) return;
  if (by_position && lane == 0) atomicAdd(values + first + row, 1ULL);
  i64 base = by_position ? (first + row) * length : 0;
  i64 begin = offsets == nullptr ? row : offsets[row];
  int count = offsets == nullptr ? 1 : offsets[row + 1] - offsets[row];
  for (i64 i = lane; i < count; i += lanes) {
    if (!is_valid(data_validity, begin + i)) continue;
    i64 position = base + (sparse ? indices[index_offsets[row] + i] : i);
    publish(state_at(data, kind, unit, fold, begin + i), fold, width,
            states + position * width, locks + position % LOCKS);
    if (counts != nullptr) atomicAdd(counts + position, 1ULL);
  }
}
