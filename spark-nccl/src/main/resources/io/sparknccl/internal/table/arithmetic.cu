// Spark's arithmetic and casts, one operation at a time. A decimal is its unscaled value: the host
// gives the powers of ten that bring the operands to one scale, and the result to its own.
#include "output.cuh"

// As in DeviceExpression.Arithmetic.
enum { ADD, SUBTRACT, MULTIPLY, DIVIDE, QUOTIENT, REMAINDER, NEGATE, ABS, CAST };

// Spark rounds intermediate results to 38 digits. Below these sizes that changes nothing.
#define SAFE 4.9e37
#define SAFE_DIVIDEND 1e36

__device__ inline i128 magnitude(i128 value) { return value < 0 ? -value : value; }

__device__ inline double size_of(i128 value) {
  i128 size = magnitude(value);
  return (double)(u64)(size >> 64) * 18446744073709551616.0 + (double)(u64)size;
}

__device__ inline i128 exact_at(const Column& c, i64 row) {
  if (c.kind != DECIMAL128) return whole_at(c.data, c.kind, row);
  return (i128)((const u64*)c.data)[2 * row + 1] << 64 | ((const u64*)c.data)[2 * row];
}

// Rounds halves away from zero.
__device__ inline i128 divide_rounding(i128 x, i128 y) {
  if (y == 1) return x;
  i128 quotient = x / y;
  i128 rest = magnitude(x - quotient * y);
  return rest < magnitude(y) - rest ? quotient : quotient + ((x < 0) == (y < 0) ? 1 : -1);
}

// A float operation that is done in doubles and then rounded has the float result.
__device__ inline Status on_reals(int op, double x, double y, const Output& out, i64 row) {
  if ((op == DIVIDE || op == REMAINDER) && y == 0) return BY_ZERO;
  switch (op) {
    case ADD: return store_real(out, row, x + y);
    case SUBTRACT: return store_real(out, row, x - y);
    case MULTIPLY: return store_real(out, row, x * y);
    case DIVIDE: return store_real(out, row, x / y);
    case REMAINDER: return store_real(out, row, fmod(x, y));
    case NEGATE: return store_real(out, row, -x);
    case ABS: return store_real(out, row, fabs(x));
  }
  if (is_real(out.kind)) return store_real(out, row, x);
  return fabs(x) < 9e18 && fits(out, (i64)x) ? store_exact(out, row, (i64)x) : UNSURE;
}

__device__ inline Status on_exact(int op, i128 x, i128 y, i128 x_factor, i128 y_factor,
                                  i128 divisor, const Output& out, i64 row) {
  if (is_real(out.kind)) {
    // One division rounds correctly only if doubles hold both numbers.
    bool sure = magnitude(x) < (1LL << 53) && size_of(divisor) < 2e22;
    return sure ? store_real(out, row, (double)(i64)x / size_of(divisor)) : UNSURE;
  }
  if (op == NEGATE || op == ABS) return store_exact(out, row, op == ABS ? magnitude(x) : -x);
  if (op >= DIVIDE && op <= REMAINDER && y == 0) return BY_ZERO;
  double x_size = size_of(x) * size_of(x_factor);
  double y_size = op == CAST ? 0 : size_of(y) * size_of(y_factor);
  if (op == MULTIPLY ? x_size * y_size > 2 * SAFE
                     : x_size > (op == DIVIDE ? SAFE_DIVIDEND : SAFE) || y_size > SAFE) {
    return UNSURE;
  }
  x *= x_factor;
  y *= y_factor;
  switch (op) {
    case ADD: x += y; break;
    case SUBTRACT: x -= y; break;
    case MULTIPLY: x *= y; break;
    case DIVIDE: x = divide_rounding(x, y); break;
    case QUOTIENT: x /= y; break;
    case REMAINDER: x %= y; break;
  }
  // A cast to an integer drops the fraction.
  bool truncates = out.kind <= LONG && divisor != 1;
  return store_exact(out, row, truncates ? x / divisor : divide_rounding(x, divisor));
}

// A step of 0 gives every row an operand's first value. With a guard, only rows where that is true
// are computed.
extern "C" __global__ void compute(int rows, int op, COLUMN(x), int x_step, COLUMN(y), int y_step,
                                   WIDE(x_factor), WIDE(y_factor), WIDE(divisor), COLUMN(guard),
                                   OUTPUT) {
  UNPACK(x);
  UNPACK(y);
  UNPACK(guard);
  UNPACK_OUTPUT;
  i64 row = thread_index();
  i64 i = row * x_step;
  i64 j = row * y_step;
  Status status = MISSING;
  if (row < rows && is_valid(x.validity, i) && is_valid(y.validity, j) &&
      (guard.data == nullptr || (is_valid(guard.validity, row) && whole_at(guard.data, BOOLEAN, row)))) {
    status = is_real(x.kind)
                 ? on_reals(op, real_at(x.data, x.kind, 1, i), real_at(y.data, y.kind, 1, j), out, row)
                 : on_exact(op, exact_at(x, i), exact_at(y, j), JOIN(x_factor), JOIN(y_factor),
                            JOIN(divisor), out, row);
  }
  store_status(out, row, rows, status);
}
