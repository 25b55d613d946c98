package io.sparknccl.internal.rendezvous;

import java.io.Serializable;
import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import java.security.SecureRandom;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

/** A group's random key. Connections prove that they know it; it never crosses them. */
public final class Secret implements Serializable {
  public static final int BYTES = 32;
  static final int PROOF_BYTES = 32;
  private static final long serialVersionUID = 1;
  private static final String ALGORITHM = "HmacSHA256";
  private static final SecureRandom RANDOM = new SecureRandom();

  private final byte[] key;

  private Secret(byte[] key) {
    this.key = key;
  }

  public static Secret random() {
    return new Secret(randomBytes(BYTES));
  }

  public static Secret read(ByteBuffer from) {
    byte[] key = new byte[BYTES];
    from.get(key);
    return new Secret(key);
  }

  public void write(ByteBuffer to) {
    to.put(key);
  }

  /** Returns the secret of one use, so that connections meant for another cannot pass for it. */
  public Secret derive(long use) {
    return new Secret(signer().doFinal(ByteBuffer.allocate(Long.BYTES).putLong(use).array()));
  }

  Mac signer() {
    try {
      Mac mac = Mac.getInstance(ALGORITHM);
      mac.init(new SecretKeySpec(key, ALGORITHM));
      return mac;
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("Cannot authenticate: this JVM lacks " + ALGORITHM, e);
    }
  }

  static byte[] randomBytes(int count) {
    byte[] bytes = new byte[count];
    RANDOM.nextBytes(bytes);
    return bytes;
  }
}
