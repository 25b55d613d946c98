/**
 * The NCCL transport. {@link io.sparknccl.internal.nccl.GpuStack} is the only way in: the other
 * classes need JavaCPP, which a TCP job must never load.
 */
@NullMarked
package io.sparknccl.internal.nccl;

import org.jspecify.annotations.NullMarked;
