package io.sparknccl.internal.rendezvous;

/**
 * One call of a rank.
 *
 * @param number its position in its scope, from 1
 * @param hash of this call and all before it in its scope
 */
record Call(Scope scope, long number, long hash, String description) {}
