/** The path of a fit through Spark: from a DataFrame to a trainer, and on to MLlib's models. */
@NullMarked
package io.sparknccl.internal.ml;

import org.jspecify.annotations.NullMarked;
