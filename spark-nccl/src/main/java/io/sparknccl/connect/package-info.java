/** The plugin for a Spark Connect server. */
@NullMarked
package io.sparknccl.connect;

import org.jspecify.annotations.NullMarked;
