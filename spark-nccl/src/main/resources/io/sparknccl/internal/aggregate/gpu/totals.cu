// Counts, sums and extremes of each group.
#include "/io/sparknccl/internal/table/output.cuh"
#include "groups.cuh"

// An exact sum is a few limbs, each a long that stands for 32 bits, as in ExactAccumulator. Those
// past the last are null.
#define LIMBS i64 *limb0, i64 *limb1, i64 *limb2, i64 *limb3, i64 *limb4
#define MOST_LIMBS 5

__device__ inline void add(i64* total, i64 value) {
  if (value != 0) atomicAdd((u64*)total, (u64)value);
}

// Adds the other copies of a total to the first.
extern "C" __global__ void collapse(i64 cells, i64 size, int real_valued, i64* totals) {
  i64 cell = thread_index() + size;
  if (cell >= cells) return;
  if (real_valued) {
    atomicAdd((double*)totals + cell % size, real(totals[cell]));
  } else {
    add(totals + cell % size, totals[cell]);
  }
}

// Adds the weight of each row that has a value. Without weights, each is 1.
extern "C" __global__ void add_weights(GROUPS, const unsigned* validity, const i64* weights, i64* totals) {
  FOR_EACH_ROW;
  if (is_valid(validity, row)) add(totals + cell, weights == nullptr ? 1 : weights[row]);
}

extern "C" __global__ void add_reals(GROUPS, COLUMN(c), double* totals) {
  UNPACK(c);
  FOR_EACH_ROW;
  if (is_valid(c.validity, row)) atomicAdd(totals + cell, real_at(c.data, c.kind, 1, row));
}

// A limb takes 2^31 additions, which is more than a table has rows.
extern "C" __global__ void add_exact(GROUPS, COLUMN(c), LIMBS) {
  UNPACK(c);
  FOR_EACH_ROW;
  if (!is_valid(c.validity, row)) return;
  bool wide = c.kind == DECIMAL128;
  i64 low = wide ? ((const i64*)c.data)[2 * row] : whole_at(c.data, c.kind, row);
  i64 high = wide ? ((const i64*)c.data)[2 * row + 1] : low >> 63;
  if (high == low >> 63 && low == (int)low) {
    add(limb0 + cell, low);
    return;
  }
  add(limb0 + cell, low & LIMB);
  add(limb1 + cell, wide ? (low >> 32) & LIMB : low >> 32);
  if (wide) {
    add(limb2 + cell, high & LIMB);
    add(limb3 + cell, high >> 32);
  }
}

// Leaves 32 bits in every limb but the last.
extern "C" __global__ void carry(int groups, LIMBS) {
  i64* limbs[MOST_LIMBS] = {limb0, limb1, limb2, limb3, limb4};
  i64 group = thread_index();
  for (int i = 0; group < groups && i + 1 < MOST_LIMBS && limbs[i + 1] != nullptr; i++) {
    limbs[i + 1][group] += limbs[i][group] >> 32;
    limbs[i][group] &= LIMB;
  }
}

// Makes numbers of limbs that have been carried.
extern "C" __global__ void narrow(int groups, LIMBS, OUTPUT) {
  UNPACK_OUTPUT;
  i64* limbs[MOST_LIMBS] = {limb0, limb1, limb2, limb3, limb4};
  i64 group = thread_index();
  Status status = MISSING;
  if (group < groups) {
    i128 total = 0;
    bool too_wide = false;
    for (int i = MOST_LIMBS - 1; i >= 0 && !too_wide; i--) {
      too_wide = total >> 95 != total >> 127;
      if (limbs[i] != nullptr && !too_wide) total = total * (1LL << 32) + limbs[i][group];
    }
    status = too_wide ? OVERFLOWED : store_exact(out, group, total);
  }
  store_status(out, group, groups, status);
}

// An extreme is kept as the number of its row, which serves every type. Null is the worst value.
__device__ inline void offer(const Column& c, int direction, int row, int* best) {
  if (!is_valid(c.validity, row)) return;
  int seen = *(volatile int*)best;
  while (!is_valid(c.validity, seen) || compare(c, row, c, seen) == direction) {
    int expected = seen;
    seen = atomicCAS(best, expected, row);
    if (seen == expected) return;
  }
}

// Starts each copy from a row of its group. Without `firsts` there is one group.
extern "C" __global__ void start_extremes(int groups, int copies, const int* firsts, int* best) {
  i64 cell = thread_index();
  if (cell < (i64)groups * copies) best[cell] = firsts == nullptr ? 0 : firsts[cell % groups];
}

extern "C" __global__ void find_extremes(GROUPS, COLUMN(c), int direction, int* best) {
  UNPACK(c);
  FOR_EACH_ROW;
  offer(c, direction, row, best + cell);
}

extern "C" __global__ void collapse_extremes(int groups, int copies, COLUMN(c), int direction, int* best) {
  UNPACK(c);
  i64 cell = thread_index() + groups;
  if (cell < (i64)groups * copies) offer(c, direction, best[cell], best + cell % groups);
}
