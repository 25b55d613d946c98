// Writes a column of numbers, as NumberColumn describes it.
#include "/io/sparknccl/internal/table/values.cuh"

typedef __int128 i128;

// As in OnError.
enum { WRAP, TO_NULL, DECLINE };

// What a row has come to. Only Spark can tell the result of one that is UNSURE.
enum Status { VALUE, MISSING, OVERFLOWED, BY_ZERO, UNSURE };

struct Output {
  i64 kind;
  i128 largest;
  i64 on_error;
  void* data;
  unsigned* validity;
  // The number of nulls, and whether a row needs Spark.
  int* report;
};

#define WIDE(n) u64 n##_low, u64 n##_high
#define JOIN(n) ((i128)n##_high << 64 | n##_low)
#define OUTPUT i64 kind, WIDE(largest), i64 on_error, void *data, unsigned *validity, int *report
#define UNPACK_OUTPUT const Output out = {kind, JOIN(largest), on_error, data, validity, report}

__device__ inline bool fits(const Output& out, i128 value) {
  return value <= out.largest && value >= -out.largest - (out.kind <= LONG);
}

__device__ inline Status store_exact(const Output& out, i64 row, i128 value) {
  switch (out.kind) {
    case BYTE: ((signed char*)out.data)[row] = (signed char)value; break;
    case SHORT: ((short*)out.data)[row] = (short)value; break;
    case INT:
    case DECIMAL32: ((int*)out.data)[row] = (int)value; break;
    case DECIMAL128:
      ((u64*)out.data)[2 * row] = (u64)value;
      ((u64*)out.data)[2 * row + 1] = (u64)(value >> 64);
      break;
    default: ((i64*)out.data)[row] = (i64)value;
  }
  return out.on_error == WRAP || fits(out, value) ? VALUE : OVERFLOWED;
}

__device__ inline Status store_real(const Output& out, i64 row, double value) {
  if (out.kind == FLOAT) {
    ((float*)out.data)[row] = (float)value;
  } else {
    ((double*)out.data)[row] = value;
  }
  return VALUE;
}

// Every thread of a warp must call it, also those past the last row.
__device__ inline void store_status(const Output& out, i64 row, i64 rows, Status status) {
  if (status == UNSURE || (status > MISSING && out.on_error == DECLINE)) out.report[1] = 1;
  unsigned nulls = __ballot_sync(~0u, row < rows && status != VALUE);
  if (row % 32 == 31 && row - 31 < rows) {
    out.validity[row / 32] = ~nulls;
    if (nulls != 0) atomicAdd(out.report, __popc(nulls));
  }
}
