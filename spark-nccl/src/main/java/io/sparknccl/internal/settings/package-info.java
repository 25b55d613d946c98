/** The {@code spark.nccl.*} settings. */
@NullMarked
package io.sparknccl.internal.settings;

import org.jspecify.annotations.NullMarked;
