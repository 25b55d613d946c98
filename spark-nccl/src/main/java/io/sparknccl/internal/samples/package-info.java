/** Training rows, and what a back end computes on them. */
@NullMarked
package io.sparknccl.internal.samples;

import org.jspecify.annotations.NullMarked;
