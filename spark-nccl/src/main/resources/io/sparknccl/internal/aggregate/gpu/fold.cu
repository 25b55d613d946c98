// Folds cuDF columns into the states of the host's accumulators. All updates are atomic, so that
// kernels on several streams can share the totals. The work is bound by memory, so the type and the
// fold are plain parameters, and one compilation serves all.
#include "/io/sparknccl/internal/table/columns.cuh"

// As in Fold.
enum { SUM, PRODUCT, EXACT_SUM, MIN, MAX, WIDE_MIN, WIDE_MAX };
// As in DeviceTotals.
enum { BOOLEAN, BYTE, SHORT, INT, LONG, FLOAT, DOUBLE, DECIMAL32, DECIMAL64, DECIMAL128 };
#define LOCKS 1024

#define BLOCK 256
#define MOST_WORDS 5
#define LARGEST 0x7fffffffffffffffLL
#define LIMB 0xffffffffLL

// The input, as in ListColumn; how to fold it; and the arrays of RowTotals.
#define PARAMETERS                                                                                \
  int rows, const unsigned *validity, const signed char *kinds, const int *index_offsets,         \
      const int *indices, const int *offsets, const void *data, const unsigned *data_validity,    \
      int kind, double unit, int fold, int width, int length, i64 *states, u64 *values,           \
      u64 *counts, int *locks

struct State {
  i64 word[MOST_WORDS];
};

__device__ inline double real(i64 bits) { return __longlong_as_double(bits); }
__device__ inline i64 bits(double value) { return __double_as_longlong(value); }

__device__ inline i64 neutral_word(int fold) {
  if (fold == PRODUCT) return bits(1.0);
  if (fold == MIN || fold == WIDE_MIN) return LARGEST;
  return fold == MAX || fold == WIDE_MAX ? -LARGEST - 1 : 0;
}

__device__ inline i64 whole_at(const void* data, int kind, i64 at) {
  switch (kind) {
    case BOOLEAN: return ((const signed char*)data)[at] != 0;
    case BYTE: return ((const signed char*)data)[at];
    case SHORT: return ((const short*)data)[at];
    case INT:
    case DECIMAL32: return ((const int*)data)[at];
    default: return ((const i64*)data)[at];
  }
}

__device__ inline double real_at(const void* data, int kind, double unit, i64 at) {
  if (kind == DOUBLE) return ((const double*)data)[at];
  if (kind == FLOAT) return ((const float*)data)[at];
  if (kind != DECIMAL128) {
    double whole = (double)whole_at(data, kind, at);
    return unit == 1 ? whole : whole / unit;
  }
  u64 low = ((const u64*)data)[2 * at];
  u64 high = ((const u64*)data)[2 * at + 1];
  // In two's complement the halves of a small negative number would cancel.
  bool negative = (i64)high < 0;
  if (negative) {
    high = ~high + (low == 0);
    low = -low;
  }
  double size = ((double)high * 18446744073709551616.0 + (double)low) / unit;
  return negative ? -size : size;
}

// Every word is given: CUDA 13.0 left those that a braced list omits undefined.
__device__ inline State state_of(i64 first, i64 second = 0, i64 third = 0, i64 fourth = 0) {
  State s;
  s.word[0] = first;
  s.word[1] = second;
  s.word[2] = third;
  s.word[3] = fourth;
  s.word[4] = 0;
  return s;
}

// The state of one value.
__device__ inline State state_at(const void* data, int kind, double unit, int fold, i64 at) {
  if (fold == SUM || fold == PRODUCT) return state_of(bits(real_at(data, kind, unit, at)));
  if (kind == DECIMAL128) {
    i64 low = ((const i64*)data)[2 * at];
    i64 high = ((const i64*)data)[2 * at + 1];
    if (fold != EXACT_SUM) return state_of(high, low);
    return state_of(low & LIMB, (low >> 32) & LIMB, high & LIMB, high >> 32);
  }
  if (kind == FLOAT || kind == DOUBLE) {
    // A key that sorts as Spark's numbers do, with one NaN above all.
    double value = real_at(data, kind, unit, at);
    i64 key = isnan(value) ? 0x7ff8000000000000LL : bits(value);
    return state_of(key ^ ((key >> 63) & LARGEST));
  }
  i64 value = whole_at(data, kind, at);
  return fold == EXACT_SUM ? state_of(value & LIMB, value >> 32) : state_of(value);
}

__device__ inline bool beats(i64 high, i64 low, i64 other_high, i64 other_low, int fold) {
  bool less = high != other_high ? high < other_high : (u64)low < (u64)other_low;
  return less == (fold == WIDE_MIN);
}

__device__ inline void combine(State& a, const State& b, int fold) {
  switch (fold) {
    case SUM: a.word[0] = bits(real(a.word[0]) + real(b.word[0])); break;
    case PRODUCT: a.word[0] = bits(real(a.word[0]) * real(b.word[0])); break;
    case MIN: a.word[0] = min(a.word[0], b.word[0]); break;
    case MAX: a.word[0] = max(a.word[0], b.word[0]); break;
    case EXACT_SUM:
#pragma unroll
      for (int i = 0; i < MOST_WORDS - 1; i++) a.word[i] += b.word[i];
      break;
    default:
      if (beats(b.word[0], b.word[1], a.word[0], a.word[1], fold)) a = b;
  }
}

// Folds a state into a position of the totals.
__device__ inline void publish(State s, int fold, int width, i64* states, i64 position, int* locks) {
  i64* target = states + position * width;
  if (fold == SUM) {
    atomicAdd((double*)target, real(s.word[0]));
  } else if (fold == PRODUCT) {
    u64 seen = *target, expected;
    do {
      expected = seen;
      seen = atomicCAS((u64*)target, expected, bits(real(expected) * real(s.word[0])));
    } while (seen != expected);
  } else if (fold == MIN) {
    atomicMin(target, s.word[0]);
  } else if (fold == MAX) {
    atomicMax(target, s.word[0]);
  } else if (fold == EXACT_SUM) {
    i64 carry = 0;
#pragma unroll
    for (int i = 0; i < MOST_WORDS; i++) {
      i64 limb = s.word[i] + carry;
      carry = limb >> 32;
      if (i < width) atomicAdd((u64*)target + i, i < width - 1 ? limb & LIMB : limb);
    }
  } else {
    // No atomic is 128 bits wide on every GPU.
    int* lock = locks + position % LOCKS;
    volatile i64* halves = target;
    for (bool done = false; !done;) {
      if (atomicCAS(lock, 0, 1) == 0) {
        __threadfence();
        if (beats(s.word[0], s.word[1], halves[0], halves[1], fold)) {
          halves[0] = s.word[0];
          halves[1] = s.word[1];
        }
        __threadfence();
        atomicExch(lock, 0);
        done = true;
      }
    }
  }
}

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
    publish(total, fold, width, states, position, locks);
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
    publish(state_at(data, kind, unit, fold, begin + i), fold, width, states, position, locks);
    if (counts != nullptr) atomicAdd(counts + position, 1ULL);
  }
}
