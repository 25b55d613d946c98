// What kernels on cuDF columns share.

typedef long long i64;
typedef unsigned long long u64;

// The kind of an ML vector.
#define SPARSE 0
#define DENSE 1

// A column without nulls has no validity bits.
__device__ inline bool is_valid(const unsigned* validity, i64 row) {
  return validity == nullptr || (validity[row >> 5] >> (row & 31) & 1);
}

__device__ inline i64 thread_index() { return (i64)blockIdx.x * blockDim.x + threadIdx.x; }
