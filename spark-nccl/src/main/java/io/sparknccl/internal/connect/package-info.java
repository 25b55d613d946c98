/** Serves the clients of a Spark Connect server. */
@NullMarked
package io.sparknccl.internal.connect;

import org.jspecify.annotations.NullMarked;
