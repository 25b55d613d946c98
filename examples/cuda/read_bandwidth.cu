// Measures how fast the GPU can read 4 GB, which bounds one pass over training data.
//   nvcc -O3 -arch=native examples/cuda/read_bandwidth.cu -o read_bandwidth && ./read_bandwidth
#include <algorithm>
#include <cstdio>

__global__ void read_all(const double2* values, size_t count, double* out) {
  double sum = 0;
#pragma unroll 4
  for (size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x; i < count;
       i += (size_t)gridDim.x * blockDim.x) {
    double2 pair = __ldcs(values + i);
    sum += pair.x + pair.y;
  }
  // The values are zeros, but the compiler cannot know that.
  if (sum != 0) *out = sum;
}

int main() {
  const size_t bytes = 4096000000;
  double2* values = nullptr;
  cudaEvent_t start, end;
  cudaMalloc(&values, bytes + 16);
  cudaMemset(values, 0, bytes);
  cudaEventCreate(&start);
  cudaEventCreate(&end);
  float best = 1e9;
  for (int blocks = 256; blocks <= 262144; blocks *= 2) {
    for (int run = 0; run < 10; run++) {
      cudaEventRecord(start);
      read_all<<<blocks, 512>>>(values, bytes / 16, &values[bytes / 16].x);
      cudaEventRecord(end);
      cudaEventSynchronize(end);
      float millis = best;
      cudaEventElapsedTime(&millis, start, end);
      best = std::min(best, millis);
    }
  }
  if (cudaError_t error = cudaGetLastError()) {
    std::fprintf(stderr, "Cannot measure: %s\n", cudaGetErrorString(error));
    return 1;
  }
  std::printf("best read: %.3f ms, %.0f GB/s\n", best, bytes / best / 1e6);
}
