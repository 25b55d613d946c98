/** Training rows: how they are checked and packed, and what a back end computes on them. */
@NullMarked
package io.sparknccl.internal.ml.data;

import org.jspecify.annotations.NullMarked;
