/** Benchmarks that measure the library beside its peers. */
@NullMarked
package io.sparknccl.bench;

import org.jspecify.annotations.NullMarked;
