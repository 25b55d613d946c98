// What kernels on grouped rows share. Include values.cuh first.

// As Groups gives them. `ids` has the complement of each row's group, or is null for one group.
// Atomic updates of one address run one after another, so a total of few groups is kept in several
// copies, of which neighbouring rows take different ones. The number of copies is a power of two.
#define GROUPS int rows, const int *ids, int groups, int copies

// Starts a kernel that has a thread for each row. `cell` is the place of the row's copy of a total.
#define FOR_EACH_ROW                             \
  i64 row = thread_index();                      \
  if (row >= rows) return;                       \
  int group = ids == nullptr ? 0 : ~ids[row];    \
  [[maybe_unused]] i64 cell = (row & (copies - 1)) * groups + group

// For a value of at most 64 bits. Adding zero turns -0.0 into 0.0.
__device__ inline i64 key_at(const Column& c, i64 row) {
  return is_real(c.kind) ? sort_key(real_at(c.data, c.kind, 1, row) + 0.0)
                         : whole_at(c.data, c.kind, row);
}

template <typename T>
__device__ inline int sign_of(T a, T b) {
  return (a > b) - (a < b);
}

// The first 8 of some bytes, the first in the lowest bits, or all of them and then zeros. It loads
// the one or two aligned words that hold them.
__device__ inline u64 word_at(const unsigned char* bytes, int length) {
  const int skipped = (u64)bytes % 8;
  const u64* words = (const u64*)(bytes - skipped);
  u64 word = words[0] >> 8 * skipped;
  if (skipped + min(length, 8) > 8) word |= words[1] << 8 * (8 - skipped);
  return length < 8 ? word & ((1ULL << 8 * length) - 1) : word;
}

// Compares two values of one type that are not null, as Spark does.
__device__ inline int compare(const Column& a, i64 i, const Column& b, i64 j) {
  if (a.kind == BYTES) {
    const unsigned char* x = (const unsigned char*)a.data + a.offsets[i];
    const unsigned char* y = (const unsigned char*)b.data + b.offsets[j];
    int x_length = a.offsets[i + 1] - a.offsets[i];
    int y_length = b.offsets[j + 1] - b.offsets[j];
    for (int left = min(x_length, y_length); left > 0; left -= 8, x += 8, y += 8) {
      const u64 p = word_at(x, left);
      const u64 q = word_at(y, left);
      if (p != q) {
        const int shift = (__ffsll(p ^ q) - 1) & ~7;
        return sign_of(p >> shift & 255, q >> shift & 255);
      }
    }
    return sign_of(x_length, y_length);
  }
  if (a.kind == DECIMAL128) {
    const i64* x = (const i64*)a.data + 2 * i;
    const i64* y = (const i64*)b.data + 2 * j;
    return x[1] != y[1] ? sign_of(x[1], y[1]) : sign_of((u64)x[0], (u64)y[0]);
  }
  return sign_of(key_at(a, i), key_at(b, j));
}
