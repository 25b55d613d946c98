/** What the Python package calls through Py4J, and the bridge to Python workers on the ranks. */
@NullMarked
package io.sparknccl.internal.python;

import org.jspecify.annotations.NullMarked;
