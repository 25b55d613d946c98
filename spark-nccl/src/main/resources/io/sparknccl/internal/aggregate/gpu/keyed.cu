// Folds a column into a list of longs for each group, laid out as RowTotals exports a row: the
// length, the number of values, each position's state, and perhaps each position's count.
#include "states.cuh"
#include "groups.cuh"

#define HEADER 2
#define LISTS int fold, int width, int length, int stride, i64 *lists, int *locks

extern "C" __global__ void start(int groups, LISTS, int* offsets) {
  i64 at = thread_index();
  if (at <= groups) offsets[at] = at * stride;
  if (at >= (i64)groups * stride) return;
  int word = at % stride;
  lists[at] = word == 0 ? length : word >= HEADER && word < HEADER + length * width ? neutral_word(fold) : 0;
}

__device__ inline void add(State s, i64 count, i64 group, int position, LISTS) {
  i64* list = lists + group * stride;
  publish(s, fold, width, list + HEADER + position * width, locks + (group * length + position) % LOCKS);
  if (stride > HEADER + length * width) atomicAdd((u64*)list + HEADER + length * width + position, (u64)count);
}

// The input is as in ListColumn. Each row has `lanes` threads.
extern "C" __global__ void fold_rows(GROUPS, LISTS, int lanes, const unsigned* validity,
                                     const signed char* kinds, const int* index_offsets,
                                     const int* indices, const int* offsets, const void* data,
                                     const unsigned* data_validity, int kind, double unit) {
  i64 row = thread_index() / lanes;
  int lane = threadIdx.x % lanes;
  if (row >= rows || !is_valid(validity, row)) return;
  i64 group = ~ids[row];
  if (lane == 0) atomicAdd((u64*)lists + group * stride + 1, 1ULL);
  bool sparse = kinds != nullptr && kinds[row] != DENSE;
  i64 begin = offsets == nullptr ? row : offsets[row];
  int count = offsets == nullptr ? 1 : offsets[row + 1] - offsets[row];
  for (int i = lane; i < count; i += lanes) {
    if (!is_valid(data_validity, begin + i)) continue;
    add(state_at(data, kind, unit, fold, begin + i), 1, group, sparse ? indices[index_offsets[row] + i] : i,
        fold, width, length, stride, lists, locks);
  }
}

// The input is lists like the output.
extern "C" __global__ void fold_lists(GROUPS, LISTS, int lanes, const unsigned* validity,
                                      const int* offsets, const i64* words) {
  i64 row = thread_index() / lanes;
  int lane = threadIdx.x % lanes;
  if (row >= rows || !is_valid(validity, row)) return;
  i64 group = ~ids[row];
  const i64* list = words + offsets[row];
  if (lane == 0) atomicAdd((u64*)lists + group * stride + 1, (u64)list[1]);
  for (int position = lane; position < length; position += lanes) {
    State s = state_of(0);
    for (int i = 0; i < width; i++) s.word[i] = list[HEADER + position * width + i];
    i64 count = stride > HEADER + length * width ? list[HEADER + length * width + position] : 0;
    add(s, count, group, position, fold, width, length, stride, lists, locks);
  }
}
