/**
 * MLlib's estimators with their whole optimisation in one barrier stage, and the same for your own
 * loss.
 */
@NullMarked
package io.sparknccl.ml;

import org.jspecify.annotations.NullMarked;
