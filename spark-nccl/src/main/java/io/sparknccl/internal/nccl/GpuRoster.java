package io.sparknccl.internal.nccl;

import io.sparknccl.internal.rendezvous.Member;
import io.sparknccl.internal.rendezvous.Messages;
import io.sparknccl.internal.rendezvous.RosterCheck;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** Refuses, before any init, the sets of ranks on which NCCL or cuDF would fail or hang. */
public final class GpuRoster implements RosterCheck {
  static final String GPU = "gpu";
  static final String VERSION = "nccl";
  static final String CUDF = "cudf";
  static final String HOST_ID = "hostId";
  static final String SHARES_GPU = "sharesGpu";

  @Override
  public Optional<String> objection(Map<Member, Map<String, String>> roster) {
    Map<String, Member> gpus = new HashMap<>();
    for (Map.Entry<Member, Map<String, String>> rank : roster.entrySet()) {
      Map<String, String> facts = rank.getValue();
      // NCCL takes processes with different NCCL_HOSTID values for different machines.
      Member other = gpus.putIfAbsent(facts.get(GPU) + " " + facts.get(HOST_ID), rank.getKey());
      if (other != null && !Boolean.parseBoolean(facts.get(SHARES_GPU))) {
        return Optional.of(
            "Cannot start: %s and %s are both on %s, and NCCL needs a GPU for each rank. Set spark.executor.resource.gpu.amount=1 and spark.task.resource.gpu.amount=1, or use fewer ranks."
                .formatted(other, rank.getKey(), facts.get(GPU)));
      }
    }
    return mixed(roster, VERSION, "NCCL").or(() -> mixed(roster, CUDF, "cuDF"));
  }

  private static Optional<String> mixed(
      Map<Member, Map<String, String>> roster, String fact, String library) {
    Map<String, Member> versions = new LinkedHashMap<>();
    roster.forEach((rank, facts) -> versions.putIfAbsent(facts.getOrDefault(fact, "none"), rank));
    List<String> each =
        versions.entrySet().stream().map(v -> v.getValue() + " has " + v.getKey()).toList();
    return each.size() < 2
        ? Optional.empty()
        : Optional.of(
            "Cannot start: all ranks need one %s version, but %s. Install the same one on every host."
                .formatted(library, Messages.list(each)));
  }
}
