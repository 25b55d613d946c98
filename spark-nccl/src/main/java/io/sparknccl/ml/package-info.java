/**
 * MLlib's estimators with their whole optimisation in one stage, and the same for your own loss.
 */
@NullMarked
package io.sparknccl.ml;

import org.jspecify.annotations.NullMarked;
