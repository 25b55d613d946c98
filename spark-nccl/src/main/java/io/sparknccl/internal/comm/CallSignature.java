package io.sparknccl.internal.comm;

import static java.util.Objects.requireNonNull;

import io.sparknccl.ElementType;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.rendezvous.CallLog;
import io.sparknccl.internal.rendezvous.Messages;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.StringJoiner;
import org.jspecify.annotations.Nullable;

/**
 * What ranks must agree on in one call. It holds no memory, so the history keeps nothing alive.
 *
 * @param count the elements of one rank's part, or -1 where ranks may differ
 * @param shape of that part, or empty
 * @param root -1 where there is none
 * @param counts of an uneven all-gather
 */
record CallSignature(
    String name,
    @Nullable ElementType type,
    long count,
    String shape,
    @Nullable ReduceOp op,
    int root,
    List<Long> counts)
    implements CallLog.Signature {
  static final String SEND = "send";
  static final String RECEIVE = "receive";

  static CallSignature of(String name) {
    return new CallSignature(name, null, -1, "", null, -1, List.of());
  }

  static CallSignature of(String name, ElementType type, long count) {
    return new CallSignature(name, type, count, "", null, -1, List.of());
  }

  static CallSignature of(String name, TypedBuffer part) {
    return new CallSignature(name, part.type(), part.count(), part.shape(), null, -1, List.of());
  }

  CallSignature with(ReduceOp reduction) {
    return new CallSignature(
        name, type, count, shape, requireNonNull(reduction, "op"), root, counts);
  }

  CallSignature withRoot(int rank) {
    return new CallSignature(name, type, count, shape, op, rank, counts);
  }

  CallSignature withCounts(long[] all) {
    return new CallSignature(name, type, -1, "", op, root, Arrays.stream(all).boxed().toList());
  }

  @Override
  public long fingerprint() {
    long hash = (name.equals(RECEIVE) ? SEND : name).hashCode();
    hash = CallLog.mix(hash, type == null ? 0 : type.name().hashCode());
    hash = CallLog.mix(hash, op == null ? 0 : op.name().hashCode());
    hash = CallLog.mix(CallLog.mix(hash, count), root);
    hash = shape.isEmpty() ? hash : CallLog.mix(hash, shape.hashCode());
    for (long part : counts) {
      hash = CallLog.mix(hash, part);
    }
    return hash;
  }

  @Override
  public String describe() {
    StringJoiner call = new StringJoiner(", ", name + "(", ")");
    if (type != null) {
      call.add(
          count < 0 ? type.name().toLowerCase(Locale.ROOT) : TypedBuffer.describe(type, count));
    }
    if (!shape.isEmpty()) {
      call.add("shape " + shape);
    }
    if (op != null) {
      call.add(op.name());
    }
    if (root >= 0) {
      call.add("root " + root);
    }
    if (!counts.isEmpty()) {
      call.add("counts " + Messages.list(counts));
    }
    return call.toString();
  }
}
