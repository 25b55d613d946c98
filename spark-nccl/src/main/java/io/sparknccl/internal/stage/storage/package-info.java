/** What a call keeps in Spark's block manager, and the jobs and RDDs that reach it. */
@NullMarked
package io.sparknccl.internal.stage.storage;

import org.jspecify.annotations.NullMarked;
