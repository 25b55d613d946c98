/** Devices, their memory, pinned copies, NVRTC and cuBLAS. A TCP job never loads this package. */
@NullMarked
package io.sparknccl.internal.cuda;

import org.jspecify.annotations.NullMarked;
