package io.sparknccl.internal.rows;

/** How Spark stores an ML vector: as a struct of these fields. */
public final class VectorFields {
  public static final int KIND = 0;

  /** Of a sparse vector only, as are the indices. */
  public static final int SIZE = 1;

  public static final int INDICES = 2;
  public static final int VALUES = 3;
  public static final int COUNT = 4;

  /** The kind of a dense vector. A sparse one has 0. */
  public static final byte DENSE = 1;

  private VectorFields() {}
}
