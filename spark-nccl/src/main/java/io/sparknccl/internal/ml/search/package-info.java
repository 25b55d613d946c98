/** Trains many models on one upload, and scores them on the ranks. */
@NullMarked
package io.sparknccl.internal.ml.search;

import org.jspecify.annotations.NullMarked;
