/** How rows reach the ranks. */
@NullMarked
package io.sparknccl.internal.stage.source;

import org.jspecify.annotations.NullMarked;
