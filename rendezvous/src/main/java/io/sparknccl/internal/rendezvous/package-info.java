/**
 * How the ranks of a group find each other, prove that they made the same calls, and learn of the
 * first failure. It serves the library and is not public API.
 */
@NullMarked
package io.sparknccl.internal.rendezvous;

import org.jspecify.annotations.NullMarked;
