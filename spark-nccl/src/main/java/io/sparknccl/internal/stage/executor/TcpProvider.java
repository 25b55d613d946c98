package io.sparknccl.internal.stage.executor;

import io.sparknccl.Communicator;
import io.sparknccl.internal.comm.Backend;
import io.sparknccl.internal.comm.RankSession;
import io.sparknccl.internal.rendezvous.RosterCheck;
import io.sparknccl.internal.settings.Settings;
import io.sparknccl.internal.stage.storage.ExecutorLocation;
import io.sparknccl.internal.tcp.TcpBackend;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.util.Map;
import java.util.Optional;
import org.apache.spark.TaskContext;

/** Ranks on CPUs, which connect through sockets. */
record TcpProvider() implements BackendProvider {
  @Override
  public String name() {
    return Settings.TCP;
  }

  @Override
  public boolean needsGpu() {
    return false;
  }

  @Override
  public boolean hasTables() {
    return false;
  }

  @Override
  public RosterCheck rosterCheck() {
    return roster -> Optional.empty();
  }

  @Override
  public Optional<String> takeUniqueId(Settings settings) {
    return Optional.empty();
  }

  @Override
  public Communicator join(RankSession.RankAttempt attempt, GroupSpec spec, TaskContext task)
      throws IOException {
    String host =
        spec.isLocal()
            ? InetAddress.getLoopbackAddress().getHostAddress()
            : ExecutorLocation.here().host();
    Settings.Network network = spec.settings().network();
    Backend tcp =
        new TcpBackend(
            new InetSocketAddress(bindAddress(host), network.rankPort()),
            network.portRetries(),
            host,
            spec.settings().tcp());
    return attempt.join(spec.ranks(), tcp, Map.of(), null, () -> {});
  }

  /** Spark's address for this executor, or every address where that one is a forwarded one. */
  private static InetAddress bindAddress(String host) throws IOException {
    InetAddress address = InetAddress.getByName(host);
    boolean own = address.isLoopbackAddress() || NetworkInterface.getByInetAddress(address) != null;
    return own ? address : new InetSocketAddress(0).getAddress();
  }
}
