/** A rank's task in the barrier stage. */
@NullMarked
package io.sparknccl.internal.stage.executor;

import org.jspecify.annotations.NullMarked;
