/** Passes over training rows on a rank's CPU threads. */
@NullMarked
package io.sparknccl.internal.ml.cpu;

import org.jspecify.annotations.NullMarked;
