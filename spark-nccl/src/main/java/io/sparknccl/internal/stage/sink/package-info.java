/** How results leave the ranks. */
@NullMarked
package io.sparknccl.internal.stage.sink;

import org.jspecify.annotations.NullMarked;
