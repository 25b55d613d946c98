// The states of the host's accumulators. All updates are atomic, so that kernels on several streams
// can share the totals. The work is bound by memory, so the type and the fold are plain parameters,
// and one compilation serves all.
#include "/io/sparknccl/internal/table/values.cuh"

// As in Fold.
enum { SUM, PRODUCT, EXACT_SUM, MIN, MAX, WIDE_MIN, WIDE_MAX };
#define LOCKS 1024
#define MOST_WORDS 5

struct State {
  i64 word[MOST_WORDS];
};

__device__ inline i64 neutral_word(int fold) {
  if (fold == PRODUCT) return bits(1.0);
  if (fold == MIN || fold == WIDE_MIN) return LARGEST;
  return fold == MAX || fold == WIDE_MAX ? -LARGEST - 1 : 0;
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
  if (is_real(kind)) return state_of(sort_key(real_at(data, kind, unit, at)));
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

// Folds a state into one of the totals, which every thread guards with the same lock.
__device__ inline void publish(State s, int fold, int width, i64* target, int* lock) {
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
