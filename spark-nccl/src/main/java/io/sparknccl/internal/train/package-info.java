/** The learning algorithms, written once for both back ends. */
@NullMarked
package io.sparknccl.internal.train;

import org.jspecify.annotations.NullMarked;
