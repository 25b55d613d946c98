/** Passes over training rows on a rank's GPU. */
@NullMarked
package io.sparknccl.internal.ml.gpu;

import org.jspecify.annotations.NullMarked;
