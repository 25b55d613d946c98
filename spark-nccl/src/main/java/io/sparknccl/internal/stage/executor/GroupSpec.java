package io.sparknccl.internal.stage.executor;

import io.sparknccl.internal.rendezvous.Secret;
import io.sparknccl.internal.settings.Settings;
import java.io.Serializable;
import java.util.Optional;
import java.util.UUID;

/**
 * What a rank task needs to join a group. It travels in the task's closure, because listeners and
 * event logs can see local properties and this holds the secret.
 *
 * @param version of the driver's copy of this library
 */
public record GroupSpec(
    UUID group,
    String version,
    String host,
    int port,
    Secret secret,
    int ranks,
    BackendProvider backend,
    boolean isLocal,
    Settings settings)
    implements Serializable {
  /** Why the ranks cannot read their input as cuDF tables, if they cannot. */
  public Optional<String> obstacle() {
    if (!backend.hasTables()) {
      return Optional.of("the " + backend.name() + " back end has no GPU to read with");
    }
    return settings.rowsOnly() ? Optional.of(Settings.SOURCE + " is rows") : Optional.empty();
  }
}
