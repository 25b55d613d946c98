package io.sparknccl.internal.comm;

import java.io.IOException;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** This host's network interfaces. */
public final class Interfaces {
  private Interfaces() {}

  /** Returns those that are up, as in "eth0 (10.0.0.2), lo (127.0.0.1)". */
  public static String describe() {
    String all =
        addresses().entrySet().stream()
            .map(one -> one.getKey() + " (" + one.getValue() + ")")
            .collect(Collectors.joining(", "));
    return all.isEmpty() ? "no interface that can be listed" : all;
  }

  /** Returns the names of those that are up. */
  public static Set<String> names() {
    return addresses().keySet();
  }

  /** Returns the name of the one that has a host's address, if any has. */
  public static Optional<String> holding(String host) {
    try {
      return Optional.ofNullable(NetworkInterface.getByInetAddress(InetAddress.getByName(host)))
          .map(NetworkInterface::getName);
    } catch (IOException e) {
      return Optional.empty();
    }
  }

  private static Map<String, String> addresses() {
    Map<String, String> all = new TreeMap<>();
    try {
      for (NetworkInterface one : NetworkInterface.networkInterfaces().toList()) {
        List<String> addresses =
            one.inetAddresses()
                .filter(a -> !a.isLinkLocalAddress())
                .map(a -> a.getHostAddress().replaceFirst("%.*", ""))
                .toList();
        // NCCL also tries one that has only a link-local address, such as a container's veth.
        if (one.isUp() && one.inetAddresses().findAny().isPresent()) {
          all.put(one.getName(), addresses.isEmpty() ? "link-local" : String.join(", ", addresses));
        }
      }
    } catch (SocketException e) {
      return Map.of();
    }
    return all;
  }
}
