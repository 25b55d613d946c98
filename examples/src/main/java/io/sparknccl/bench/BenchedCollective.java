package io.sparknccl.bench;

import io.sparknccl.Buffer;
import io.sparknccl.Communicator;
import io.sparknccl.ReduceOp;

/**
 * A collective as nccl-tests measures it. Its <i>size</i> is that of the larger buffer, which is
 * one equal <i>part</i> for each rank where the call divides it.
 */
enum BenchedCollective {
  ALL_REDUCE,
  REDUCE,
  BROADCAST,
  ALL_GATHER,
  REDUCE_SCATTER,
  ALL_TO_ALL;

  /** What rank {@code rank} sends at an index. Sums of these are exact in single precision. */
  static double input(int rank, long index) {
    return (double) (index % 251 + 3L * rank);
  }

  boolean divides() {
    return this == ALL_GATHER || this == REDUCE_SCATTER || this == ALL_TO_ALL;
  }

  /** The bytes on the busiest link, as a share of the size. */
  double busFactor(int ranks) {
    double others = (ranks - 1.0) / ranks;
    return this == ALL_REDUCE ? 2 * others : divides() ? others : 1;
  }

  void call(Communicator comm, Buffer send, Buffer receive) {
    switch (this) {
      case ALL_REDUCE -> comm.allReduce(send, receive, ReduceOp.SUM);
      case REDUCE -> comm.reduce(send, receive, ReduceOp.SUM, 0);
      case BROADCAST -> comm.broadcast(send, receive, 0);
      case ALL_GATHER -> comm.allGather(send, receive);
      case REDUCE_SCATTER -> comm.reduceScatter(send, receive, ReduceOp.SUM);
      case ALL_TO_ALL -> comm.allToAll(send, receive);
    }
  }

  /** What a rank must receive at an index. */
  double expected(int rank, int ranks, long part, long index) {
    return switch (this) {
      case ALL_REDUCE, REDUCE -> sum(ranks, index);
      case BROADCAST -> input(0, index);
      case ALL_GATHER -> input((int) (index / part), index % part);
      case REDUCE_SCATTER -> sum(ranks, rank * part + index);
      case ALL_TO_ALL -> input((int) (index / part), rank * part + index % part);
    };
  }

  private static double sum(int ranks, long index) {
    return ranks * input(0, index) + 1.5 * ranks * (ranks - 1);
  }
}
