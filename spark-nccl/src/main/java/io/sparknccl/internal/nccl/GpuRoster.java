package io.sparknccl.internal.nccl;

import io.sparknccl.internal.rendezvous.Member;
import io.sparknccl.internal.rendezvous.Messages;
import io.sparknccl.internal.rendezvous.RosterCheck;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;

/** Refuses, before any init, the sets of ranks on which NCCL or cuDF would fail or hang. */
public final class GpuRoster implements RosterCheck {
  static final String GPU = "gpu";
  static final String VERSION = "nccl";
  static final String CUDF = "cudf";
  static final String HOST_ID = "hostId";
  static final String SHARES_GPU = "sharesGpu";
  static final String VISIBLE = "visibleGpus";
  static final String P2P_OFF = "p2pOff";

  public static final String NO_P2P = "spark.executorEnv.NCCL_P2P_DISABLE=1";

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

  /**
   * Returns a warning if a rank cannot see the GPU of another on its host. NCCL assumes that it can
   * reach that GPU, which holds under CUDA_VISIBLE_DEVICES and fails under a container's isolation.
   */
  public static Optional<String> hiddenPeer(Map<Member, Map<String, String>> roster) {
    for (Map.Entry<Member, Map<String, String>> rank : roster.entrySet()) {
      Map<String, String> facts = rank.getValue();
      for (Map.Entry<Member, Map<String, String>> peer : roster.entrySet()) {
        if (!Boolean.parseBoolean(facts.get(P2P_OFF))
            && rank.getKey().host().equals(peer.getKey().host())
            && Objects.equals(facts.get(HOST_ID), peer.getValue().get(HOST_ID))
            && !facts.getOrDefault(VISIBLE, "").contains(peer.getValue().getOrDefault(GPU, ""))) {
          return Optional.of(
              "Executors %s and %s share the host %s, but the first cannot see the second's GPU. If containers isolate them, NCCL fails unless peer-to-peer is off."
                  .formatted(
                      rank.getKey().executor(), peer.getKey().executor(), rank.getKey().host()));
        }
      }
    }
    return Optional.empty();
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
