package io.sparknccl.internal.settings;

import java.io.Serializable;

/**
 * How all-reduce, reduce and broadcast travel. All ranks must have the same options.
 *
 * @param treeArity the children of each rank in a tree; one less than the ranks gives a flat tree
 * @param streams the connections and threads that a large ring collective uses at once
 */
public record TcpOptions(Algorithm algorithm, int treeArity, int streams) implements Serializable {
  public static final TcpOptions DEFAULT = new TcpOptions(Algorithm.AUTO, 4, 4);

  private static final int MOST_STREAMS = 64;

  /** Up to here the tree's few hops beat the ring's use of every link. */
  private static final long TREE_BYTES = 64 << 10;

  /** The shape of the traffic. */
  public enum Algorithm {
    AUTO,
    RING,
    TREE
  }

  public TcpOptions {
    if (treeArity < 1) {
      throw new IllegalArgumentException("Invalid tree arity " + treeArity + ": the least is 1.");
    }
    if (streams > MOST_STREAMS) {
      throw new IllegalArgumentException(
          "Invalid count of " + streams + " TCP streams: the most is " + MOST_STREAMS + ".");
    }
  }

  public boolean usesTree(long bytes) {
    return algorithm == Algorithm.TREE || (algorithm == Algorithm.AUTO && bytes <= TREE_BYTES);
  }
}
