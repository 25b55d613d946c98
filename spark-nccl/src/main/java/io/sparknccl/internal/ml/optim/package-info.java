/** The optimiser, and how rank 0 runs it over all ranks' rows. */
@NullMarked
package io.sparknccl.internal.ml.optim;

import org.jspecify.annotations.NullMarked;
