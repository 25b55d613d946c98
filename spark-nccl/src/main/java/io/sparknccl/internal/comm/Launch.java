package io.sparknccl.internal.comm;

import java.util.List;
import java.util.OptionalLong;
import java.util.function.Supplier;

/** Steps that run as one, and how errors name them. */
record Launch(List<Step> steps, Supplier<String> description, OptionalLong collectiveHash) {}
