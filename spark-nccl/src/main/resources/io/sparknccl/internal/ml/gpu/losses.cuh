// What the kernels share. Samples.java defines the terms, and Losses.java is the CPU's arithmetic.
#pragma once

enum Loss { LOGISTIC, SQUARED, SOFTMAX };

typedef long long count_t;
constexpr unsigned WHOLE_WARP = 0xffffffffu;

// Sums over each group of `lanes` neighbouring threads. The whole warp must call it.
__device__ inline double group_sum(double value, int lanes) {
  for (int step = lanes / 2; step > 0; step /= 2) {
    value += __shfl_xor_sync(WHOLE_WARP, value, step);
  }
  return value;
}

// Returns the weighted loss of a row with one margin, and sets its weighted multiplier.
__device__ inline double scalar_loss(int loss, double margin, double label, double weight,
                                     double& multiplier) {
  if (loss == SQUARED) {
    double error = margin - label;
    multiplier = weight * error;
    return multiplier * error / 2;
  }
  double sign = label > 0 ? -1 : 1;
  double wrong = sign * margin;
  double small = exp(-fabs(wrong));
  multiplier = sign * weight * (wrong > 0 ? 1 : small) / (1 + small);
  return weight * (fmax(wrong, 0.0) + log1p(small));
}

__device__ inline count_t thread_number() {
  return (count_t)blockIdx.x * blockDim.x + threadIdx.x;
}

// NVRTC has no math.h.
__device__ inline double infinity() { return __longlong_as_double(0x7ff0000000000000LL); }
