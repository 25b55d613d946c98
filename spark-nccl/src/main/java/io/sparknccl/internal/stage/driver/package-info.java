/** The driver's side of a call: it packs, assigns, runs the barrier stage and retries. */
@NullMarked
package io.sparknccl.internal.stage.driver;

import org.jspecify.annotations.NullMarked;
