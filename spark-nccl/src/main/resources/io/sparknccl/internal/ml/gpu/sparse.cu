// Kernels on compressed sparse rows. Sums over rows use atomic adds, which need no transposed copy
// of the data, and whose order, and so whose rounding, differs from run to run.
#include "losses.cuh"

#define SPARSE_ROWS                                                                \
  const count_t *__restrict__ starts, const int *__restrict__ indices,             \
      const double *__restrict__ values, count_t rows

// The loss and gradient with one margin, reading each row from memory once. 8 threads share a row.
extern "C" __global__ void sparse_pass(SPARSE_ROWS, const double* __restrict__ labels,
                                       const double* __restrict__ weights, int features, int loss,
                                       const double* __restrict__ coefficients, double* sums) {
  constexpr int LANES = 8;
  const int member = threadIdx.x % LANES;
  const int place = threadIdx.x % 32 / LANES;
  const count_t step = (count_t)gridDim.x * blockDim.x / LANES;
  double multiplier_sum = 0;
  double loss_sum = 0;
  double more_sum = 0;
  for (count_t row = thread_number() / LANES; row - place < rows; row += step) {
    const bool real = row < rows;
    const count_t begin = real ? starts[row] + member : 0;
    const count_t end = real ? starts[row + 1] : 0;
    double dot = 0;
    for (count_t at = begin; at < end; at += LANES) dot += values[at] * coefficients[indices[at]];
    const double margin = group_sum(dot, LANES) + coefficients[features];
    double multiplier;
    double more = 0;
    const double row_loss = scalar_loss(loss, coefficients + features + 1, margin, real ? labels[row] : 0,
                                        real ? weights[row] : 0, multiplier, more);
    for (count_t at = begin; multiplier != 0 && at < end; at += LANES) {
      atomicAdd(sums + indices[at], values[at] * multiplier);
    }
    if (member == 0) {
      multiplier_sum += multiplier;
      loss_sum += row_loss;
      more_sum += more;
    }
  }
  multiplier_sum = group_sum(multiplier_sum, 32);
  loss_sum = group_sum(loss_sum, 32);
  more_sum = group_sum(more_sum, 32);
  if (threadIdx.x % 32 == 0) {
    atomicAdd(sums + features, multiplier_sum);
    atomicAdd(sums + features + 1, loss_sum);
    if (loss == HUBER) atomicAdd(sums + features + 2, more_sum);
  }
}

// Margins without their intercepts. A thread takes one output of one row.
extern "C" __global__ void sparse_margins(SPARSE_ROWS, int outputs, int stride,
                                          const double* __restrict__ coefficients,
                                          double* __restrict__ margins) {
  const count_t row = thread_number() / outputs;
  const int output = thread_number() % outputs;
  if (row >= rows) return;
  double dot = 0;
  for (count_t at = starts[row]; at < starts[row + 1]; at++) {
    dot += values[at] * coefficients[(count_t)indices[at] * outputs + output];
  }
  margins[row * stride + output] = dot;
}

// Adds the features' gradient. A thread takes one output of one row.
extern "C" __global__ void sparse_gradient(SPARSE_ROWS, int outputs, int stride,
                                           const double* __restrict__ multipliers, double* sums) {
  const count_t row = thread_number() / outputs;
  const int output = thread_number() % outputs;
  if (row >= rows) return;
  const double multiplier = multipliers[row * stride + output];
  if (multiplier == 0) return;
  for (count_t at = starts[row]; at < starts[row + 1]; at++) {
    atomicAdd(sums + (count_t)indices[at] * outputs + output, values[at] * multiplier);
  }
}

// In the kernels below a warp takes a row.

extern "C" __global__ void sparse_moments(SPARSE_ROWS, const double* __restrict__ weights,
                                          int features, const double* __restrict__ centre,
                                          double* sums) {
  const count_t row = thread_number() / 32;
  if (row >= rows) return;
  const count_t width = features + 1;
  const double weight = weights[row];
  for (count_t at = starts[row] + threadIdx.x % 32; at < starts[row + 1]; at += 32) {
    const double offset = values[at] - centre[indices[at]];
    double* cell = sums + indices[at];
    atomicAdd(cell, 1.0);
    atomicAdd(cell + width, weight);
    atomicAdd(cell + 2 * width, weight * offset);
    atomicAdd(cell + 3 * width, weight * offset * offset);
  }
}

extern "C" __global__ void sparse_subtract(const count_t* __restrict__ starts,
                                           const int* __restrict__ indices,
                                           double* __restrict__ values, count_t rows,
                                           const double* __restrict__ point) {
  const count_t row = thread_number() / 32;
  if (row >= rows) return;
  for (count_t at = starts[row] + threadIdx.x % 32; at < starts[row + 1]; at += 32) {
    values[at] -= point[indices[at]];
  }
}

extern "C" __global__ void sparse_normalize(const count_t* __restrict__ starts, const int* indices,
                                            double* values, count_t rows, double* failed) {
  const count_t row = thread_number() / 32;
  if (row < rows) normalize(values + starts[row], starts[row + 1] - starts[row], failed);
}

extern "C" __global__ void sparse_distances(SPARSE_ROWS, const double* __restrict__ origin,
                                            double origin_norm, double* __restrict__ distances) {
  const count_t row = thread_number() / 32;
  if (row >= rows) return;
  double stored = 0;
  double covered = 0;
  for (count_t at = starts[row] + threadIdx.x % 32; at < starts[row + 1]; at += 32) {
    const double middle = origin[indices[at]];
    stored += (values[at] - middle) * (values[at] - middle);
    covered += middle * middle;
  }
  const double distance = group_sum(stored, 32) + fmax(0.0, origin_norm - group_sum(covered, 32));
  if (threadIdx.x % 32 == 0) distances[row] = distance;
}

// Puts the stored values into what centre_dense wrote for rows of zeros.
extern "C" __global__ void centre_sparse(SPARSE_ROWS, const double* __restrict__ weights,
                                         int features, const double* __restrict__ centre,
                                         double* __restrict__ z) {
  const count_t row = thread_number() / 32;
  if (row >= rows) return;
  const double root = sqrt(weights[row]);
  for (count_t at = starts[row] + threadIdx.x % 32; at < starts[row + 1]; at += 32) {
    z[row * (features + 1) + indices[at]] = root * (values[at] - centre[indices[at]]);
  }
}
