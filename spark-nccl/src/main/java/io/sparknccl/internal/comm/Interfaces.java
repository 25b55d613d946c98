package io.sparknccl.internal.comm;

import java.io.IOException;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;

/** This host's network interfaces. */
public final class Interfaces {
  private Interfaces() {}

  /** Returns those that are up, as in "eth0 (10.0.0.2), lo (127.0.0.1)". */
  public static String describe() {
    List<String> all = new ArrayList<>();
    try {
      for (NetworkInterface one : NetworkInterface.networkInterfaces().toList()) {
        List<String> addresses =
            one.inetAddresses()
                .filter(a -> !a.isLinkLocalAddress())
                .map(a -> a.getHostAddress().replaceFirst("%.*", ""))
                .toList();
        if (one.isUp() && !addresses.isEmpty()) {
          all.add(one.getName() + " (" + String.join(", ", addresses) + ")");
        }
      }
    } catch (SocketException e) {
      return "none that can be listed (" + e.getMessage() + ")";
    }
    Collections.sort(all);
    return String.join(", ", all);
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
}
