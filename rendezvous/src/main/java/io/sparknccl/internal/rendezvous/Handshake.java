package io.sparknccl.internal.rendezvous;

import java.io.EOFException;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.nio.channels.ByteChannel;
import java.nio.channels.SelectionKey;
import java.security.MessageDigest;
import java.time.Duration;
import javax.crypto.Mac;

/**
 * Mutual proof of a {@link Secret} over a non-blocking channel, in three messages of fixed size:
 *
 * <pre>
 * acceptor: challenge
 * dialer:   challenge, label, proof
 * acceptor: proof
 * </pre>
 *
 * <p>Each proof signs the prover's role, both challenges and the label, which says who is dialling.
 * No byte past the handshake is read.
 */
public final class Handshake {
  /** How long an acceptor should let a connection stay unproven. */
  public static final Duration PATIENCE = Duration.ofSeconds(5);

  private static final int CHALLENGE_BYTES = 16;
  private static final byte DIALER = 'D';
  private static final byte ACCEPTOR = 'A';

  private final Mac signer;
  private final byte role;
  private final byte[] ownChallenge = Secret.randomBytes(CHALLENGE_BYTES);
  private final byte[] peerChallenge = new byte[CHALLENGE_BYTES];
  private int label;
  private ByteBuffer outgoing = ByteBuffer.allocate(0);
  private ByteBuffer incoming = ByteBuffer.allocate(0);
  private boolean challenged;
  private boolean proven;

  private Handshake(Secret secret, byte role) {
    this.signer = secret.signer();
    this.role = role;
  }

  public static Handshake dialing(Secret secret, int label) {
    Handshake handshake = new Handshake(secret, DIALER);
    handshake.label = label;
    handshake.incoming = ByteBuffer.allocate(CHALLENGE_BYTES);
    return handshake;
  }

  public static Handshake accepting(Secret secret) {
    Handshake handshake = new Handshake(secret, ACCEPTOR);
    handshake.outgoing = ByteBuffer.wrap(handshake.ownChallenge);
    handshake.incoming = ByteBuffer.allocate(CHALLENGE_BYTES + Integer.BYTES + Secret.PROOF_BYTES);
    return handshake;
  }

  /**
   * Moves what the channel allows, and returns whether both sides have now given their proof.
   *
   * @throws IOException if the peer hangs up or does not know the secret
   */
  public boolean advance(ByteChannel channel) throws IOException {
    while (true) {
      channel.write(outgoing);
      if (outgoing.hasRemaining()) {
        return false;
      }
      if (proven) {
        return true;
      }
      if (channel.read(incoming) < 0) {
        throw new EOFException("the peer hung up before it proved the group's secret");
      }
      if (incoming.hasRemaining()) {
        return false;
      }
      answer(incoming.flip());
    }
  }

  /** The {@link SelectionKey} operation to wait for before advancing again. */
  public int interest() {
    return outgoing.hasRemaining() ? SelectionKey.OP_WRITE : SelectionKey.OP_READ;
  }

  /** The dialer's label, which is authentic once {@link #advance} has returned true. */
  public int label() {
    return label;
  }

  private void answer(ByteBuffer message) throws ProtocolException {
    if (role == ACCEPTOR) {
      label = message.get(peerChallenge).getInt();
      verify(message, DIALER);
      outgoing = ByteBuffer.wrap(proof(ACCEPTOR));
    } else if (challenged) {
      verify(message, ACCEPTOR);
    } else {
      challenged = true;
      message.get(peerChallenge);
      outgoing = ByteBuffer.allocate(CHALLENGE_BYTES + Integer.BYTES + Secret.PROOF_BYTES);
      outgoing.put(ownChallenge).putInt(label).put(proof(DIALER)).flip();
      incoming = ByteBuffer.allocate(Secret.PROOF_BYTES);
    }
  }

  private void verify(ByteBuffer message, byte prover) throws ProtocolException {
    byte[] given = new byte[Secret.PROOF_BYTES];
    message.get(given);
    if (!MessageDigest.isEqual(given, proof(prover))) {
      throw new ProtocolException("the peer does not know the group's secret");
    }
    proven = true;
  }

  private byte[] proof(byte prover) {
    signer.update(prover);
    signer.update(role == DIALER ? ownChallenge : peerChallenge);
    signer.update(role == DIALER ? peerChallenge : ownChallenge);
    return signer.doFinal(ByteBuffer.allocate(Integer.BYTES).putInt(label).array());
  }
}
