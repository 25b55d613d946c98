// What the kernels share. Samples.java defines the terms, and Losses.java is the CPU's arithmetic.
#pragma once

enum Loss { LOGISTIC, SQUARED, SOFTMAX, HINGE, HUBER };

typedef long long count_t;
constexpr unsigned WHOLE_WARP = 0xffffffffu;

// Sums over each group of `lanes` neighbouring threads. The whole warp must call it.
__device__ inline double group_sum(double value, int lanes) {
  for (int step = lanes / 2; step > 0; step /= 2) {
    value += __shfl_xor_sync(WHOLE_WARP, value, step);
  }
  return value;
}

// Returns the weighted loss of a row with one margin, and sets its weighted multiplier. Huber's
// loss adds its derivative by the scale to `more`.
__device__ inline double scalar_loss(int loss, const double* parameters, double margin, double label,
                                     double weight, double& multiplier, double& more) {
  if (loss == SQUARED) {
    double error = margin - label;
    multiplier = weight * error;
    return multiplier * error / 2;
  }
  if (loss == HUBER) {
    double error = margin - label;
    double slope = fmax(-parameters[1], fmin(parameters[1], error / parameters[0]));
    double by_scale = (1 - slope * slope) / 2;
    multiplier = weight * slope;
    more += weight * by_scale;
    return weight * (parameters[0] * by_scale + slope * error);
  }
  double sign = label > 0 ? -1 : 1;
  double wrong = sign * margin;
  if (loss == HINGE) {
    multiplier = 1 + wrong > 0 ? sign * weight : 0;
    return weight * fmax(1 + wrong, 0.0);
  }
  double small = exp(-fabs(wrong));
  multiplier = sign * weight * (wrong > 0 ? 1 : small) / (1 + small);
  return weight * (fmax(wrong, 0.0) + log1p(small));
}

__device__ inline count_t thread_number() {
  return (count_t)blockIdx.x * blockDim.x + threadIdx.x;
}

// Scales values to length 1. The whole warp must call it.
template <typename T>
__device__ inline void normalize(T* values, count_t count, double* failed) {
  double squares = 0;
  for (count_t at = threadIdx.x % 32; at < count; at += 32) squares += (double)values[at] * values[at];
  const double factor = 1 / sqrt(group_sum(squares, 32));
  if (!(factor > 0 && isfinite(factor))) *failed = 1;
  for (count_t at = threadIdx.x % 32; at < count; at += 32) values[at] *= factor;
}

// NVRTC has no math.h.
__device__ inline double infinity() { return __longlong_as_double(0x7ff0000000000000LL); }
