/** Examines a cluster for what would make a call fail. */
@NullMarked
package io.sparknccl.internal.doctor;

import org.jspecify.annotations.NullMarked;
