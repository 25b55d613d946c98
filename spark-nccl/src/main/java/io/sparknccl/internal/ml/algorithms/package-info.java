/** The learning algorithms, written once for both back ends. */
@NullMarked
package io.sparknccl.internal.ml.algorithms;

import org.jspecify.annotations.NullMarked;
