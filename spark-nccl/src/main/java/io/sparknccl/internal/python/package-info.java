/** What the Python package calls, where the public API is awkward to reach through Py4J. */
@NullMarked
package io.sparknccl.internal.python;

import org.jspecify.annotations.NullMarked;
