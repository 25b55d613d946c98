/** Reads the files that commands are given. */
@NullMarked
package io.sparknccl.cli.input;

import org.jspecify.annotations.NullMarked;
