// Finds the rows that have equal keys, with a hash table of row numbers. A slot has 0 while it is
// empty, and then for good one more than the first row that claimed it.
#include "/io/sparknccl/internal/table/values.cuh"
#include "groups.cuh"

#define TABLE const Column *keys, int count, int *slots, unsigned mask

__device__ inline u64 mix(u64 hash, u64 value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
  return hash ^ (hash >> 32);
}

__device__ inline u64 hash_of(const Column* keys, int count, i64 row) {
  u64 hash = 0x2545f4914f6cdd1dULL;
  for (int k = 0; k < count; k++) {
    const Column c = keys[k];
    if (!is_valid(c.validity, row)) {
      hash = mix(hash, 0x5851f42d4c957f2dULL);
    } else if (c.kind == BYTES) {
      int length = c.offsets[row + 1] - c.offsets[row];
      const unsigned char* bytes = (const unsigned char*)c.data + c.offsets[row];
      for (int left = length; left > 0; left -= 8, bytes += 8) hash = mix(hash, word_at(bytes, left));
      hash = mix(hash, length);
    } else if (c.kind == DECIMAL128) {
      hash = mix(mix(hash, ((const u64*)c.data)[2 * row]), ((const u64*)c.data)[2 * row + 1]);
    } else {
      hash = mix(hash, key_at(c, row));
    }
  }
  return mix(mix(hash, 0), 0);
}

__device__ inline bool same_key(const Column* a, i64 i, const Column* b, i64 j, int count) {
  for (int k = 0; k < count; k++) {
    bool valid = is_valid(a[k].validity, i);
    if (valid != is_valid(b[k].validity, j) || (valid && compare(a[k], i, b[k], j) != 0)) return false;
  }
  return true;
}

// The row that claims a slot opens a group, and gets its complement as its id. Any other gets the
// number of that row, which `follow` replaces.
extern "C" __global__ void claim(TABLE, int rows, int* ids, int* firsts, int* groups) {
  i64 row = thread_index();
  if (row >= rows) return;
  for (unsigned slot = hash_of(keys, count, row) & mask;; slot = (slot + 1) & mask) {
    int seen = ((volatile int*)slots)[slot];
    if (seen == 0) seen = atomicCAS(slots + slot, 0, (int)row + 1);
    if (seen == 0) {
      int group = atomicAdd(groups, 1);
      firsts[group] = row;
      ids[row] = ~group;
      return;
    }
    if (same_key(keys, row, keys, seen - 1, count)) {
      ids[row] = seen - 1;
      return;
    }
  }
}

extern "C" __global__ void follow(int rows, int* ids) {
  i64 row = thread_index();
  if (row < rows && ids[row] >= 0) ids[row] = ids[ids[row]];
}

// Takes the row of the table that has the same key as each row's group. There must be one.
extern "C" __global__ void look_up(TABLE, const Column* wanted, int rows, int* ids) {
  i64 row = thread_index();
  if (row >= rows) return;
  unsigned slot = hash_of(wanted, count, row) & mask;
  while (slots[slot] != 0 && !same_key(wanted, row, keys, slots[slot] - 1, count)) {
    slot = (slot + 1) & mask;
  }
  if (slots[slot] == 0) __trap();
  ids[row] = ~(slots[slot] - 1);
}

// It takes the bits of the hash that choose no slot, so that a rank's keys still spread over them.
extern "C" __global__ void owners(const Column* keys, int count, int rows, int ranks, int* owner) {
  i64 row = thread_index();
  if (row < rows) owner[row] = count == 0 ? 0 : (hash_of(keys, count, row) >> 32) * ranks >> 32;
}

// Spark shows the key of both zeros as 0.0.
extern "C" __global__ void unsign_zeros(int rows, COLUMN(key)) {
  UNPACK(key);
  i64 row = thread_index();
  if (row >= rows || real_at(key.data, key.kind, 1, row) != 0) return;
  if (key.kind == FLOAT) {
    ((int*)key.data)[row] = 0;
  } else {
    ((i64*)key.data)[row] = 0;
  }
}
