package io.sparknccl.internal.stage.executor;

import java.io.Serializable;
import java.util.Iterator;

/**
 * What each rank runs. It may make its result's blocks as they are asked for.
 *
 * @param <I> the form in which it takes its rows
 */
public interface RankBody<I> extends Serializable {
  Iterator<byte[]> run(RankInput rank, I rows) throws Exception;
}
