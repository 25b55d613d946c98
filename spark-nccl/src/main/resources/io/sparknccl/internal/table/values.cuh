// Reads the values of a column of any atomic type.
#include "/io/sparknccl/internal/table/columns.cuh"

// As in KernelFile. Strings and binary are both BYTES.
enum { BOOLEAN, BYTE, SHORT, INT, LONG, FLOAT, DOUBLE, DECIMAL32, DECIMAL64, DECIMAL128, BYTES };

#define LARGEST 0x7fffffffffffffffLL
#define LIMB 0xffffffffLL

struct Column {
  i64 kind;
  const void* data;
  const unsigned* validity;
  const int* offsets;
};

// A kernel takes a column as four parameters.
#define COLUMN(c) i64 c##_kind, const void *c##_data, const unsigned *c##_validity, const int *c##_offsets
#define UNPACK(c) const Column c = {c##_kind, c##_data, c##_validity, c##_offsets}

__device__ inline bool is_real(int kind) { return kind == FLOAT || kind == DOUBLE; }

__device__ inline double real(i64 bits) { return __longlong_as_double(bits); }
__device__ inline i64 bits(double value) { return __double_as_longlong(value); }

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

// A number that sorts as Spark's doubles do, with one NaN above all.
__device__ inline i64 sort_key(double value) {
  i64 key = isnan(value) ? 0x7ff8000000000000LL : bits(value);
  return key ^ ((key >> 63) & LARGEST);
}

__device__ inline double of_sort_key(i64 key) { return real(key ^ ((key >> 63) & LARGEST)); }
