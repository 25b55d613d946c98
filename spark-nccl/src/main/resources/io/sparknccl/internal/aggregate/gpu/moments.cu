// Sums of products of deviations from each group's mean, in two passes. A mean is kept as a pivot,
// which is one of the group's values, and an offset from that. So values far from zero lose no
// digits, and equal values deviate by exactly zero.
//
// A row is one value, or the state of several: then it has a weight, and its value is a pivot.
#include "/io/sparknccl/internal/table/values.cuh"
#include "groups.cuh"

#define ROWS GROUPS, const unsigned *x_validity, const unsigned *y_validity, const double *weights

#define FOR_EACH_WEIGHED_ROW                                           \
  FOR_EACH_ROW;                                                        \
  double weight = weights == nullptr ? 1 : weights[row];               \
  if (weight == 0 || !is_valid(x_validity, row) || !is_valid(y_validity, row)) return

// The rows' values and offsets, and then the groups' pivots and offsets.
#define VARIABLE(v) const double *v##_values, const double *v##_offsets, double *v##_pivots, double *v##_means
#define FROM_PIVOT(v) (v##_values[row] - v##_pivots[group] + (v##_offsets == nullptr ? 0 : v##_offsets[row]))

// The pivots start as zeros. Whichever thread writes last, a pivot is a value of its group.
extern "C" __global__ void choose_pivots(ROWS, VARIABLE(x)) {
  FOR_EACH_WEIGHED_ROW;
  volatile double* pivot = x_pivots + group;
  if (x_values[row] != 0 && *pivot == 0) *pivot = x_values[row];
}

extern "C" __global__ void add_weights(ROWS, double* totals) {
  FOR_EACH_WEIGHED_ROW;
  atomicAdd(totals + cell, weight);
}

extern "C" __global__ void add_deviations(ROWS, VARIABLE(x), const double* counts, double* totals) {
  FOR_EACH_WEIGHED_ROW;
  atomicAdd(totals + cell, FROM_PIVOT(x) * (weight / counts[group]));
}

// `own` has the sum that each state has already.
extern "C" __global__ void add_products(ROWS, VARIABLE(x), VARIABLE(y), const double* own, double* totals) {
  FOR_EACH_WEIGHED_ROW;
  double product = (FROM_PIVOT(x) - x_means[group]) * (FROM_PIVOT(y) - y_means[group]);
  atomicAdd(totals + cell, (own == nullptr ? 0 : own[row]) + weight * product);
}
