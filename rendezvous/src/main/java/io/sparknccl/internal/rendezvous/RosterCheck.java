package io.sparknccl.internal.rendezvous;

import java.util.Map;
import java.util.Optional;

/** Decides whether the ranks that joined can work together. */
@FunctionalInterface
public interface RosterCheck {
  /**
   * Returns why they cannot, if so.
   *
   * @param roster what each rank said about itself, in rank order
   */
  Optional<String> objection(Map<Member, Map<String, String>> roster);
}
