/** All that differs between the supported versions of Spark and Scala. */
@NullMarked
package io.sparknccl.internal.shims;

import org.jspecify.annotations.NullMarked;
