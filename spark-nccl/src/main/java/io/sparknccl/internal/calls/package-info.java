/** One class for each operation on DataFrames. */
@NullMarked
package io.sparknccl.internal.calls;

import org.jspecify.annotations.NullMarked;
