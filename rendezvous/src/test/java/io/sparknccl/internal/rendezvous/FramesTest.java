package io.sparknccl.internal.rendezvous;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;

class FramesTest {
  private static final List<Message> SAMPLES =
      List.of(
          new Message.Arrive(7, new Member(3, "exec", "hôte")),
          new Message.Ready(5, Map.of("gpu", "GPU-1", "nccl", "2.28.3")),
          new Message.Start(9),
          new Message.Offer(ByteBuffer.wrap(new byte[] {1, 2})),
          new Message.Offers(List.of(ByteBuffer.allocate(0), ByteBuffer.wrap(new byte[] {3}))),
          new Message.Heartbeat(List.of(new Call(new Scope("1:0", 0, 1), 2, -3, "send()"))),
          new Message.Finished(),
          new Message.Commit(),
          new Message.Failed(new Failure(Failure.Kind.TIMEOUT, 1, "late")));

  @Test
  void everyMessageComesBackAsItWent() throws Exception {
    for (Message message : SAMPLES) {
      ByteBuffer frame = Frames.encode(message);
      assertThat(frame.getInt()).isEqualTo(frame.remaining());
      assertThat(Frames.decode(frame)).isEqualTo(message);
    }
  }

  @Test
  void aTruncatedFrameIsAProtocolError() {
    for (Message message : SAMPLES) {
      for (int end = Integer.BYTES; end < Frames.encode(message).limit(); end++) {
        ByteBuffer body = Frames.encode(message).limit(end).position(Integer.BYTES);
        assertThatThrownBy(() -> Frames.decode(body)).isInstanceOf(ProtocolException.class);
      }
    }
  }

  @Test
  void aDamagedFrameParsesOrIsAProtocolError() {
    Random random = new Random(1);
    int refused = 0;
    for (int i = 0; i < 20_000; i++) {
      ByteBuffer body = Frames.encode(SAMPLES.get(i % SAMPLES.size())).position(Integer.BYTES);
      body.put(random.nextInt(Integer.BYTES, body.limit()), (byte) random.nextInt());
      Throwable error = catchThrowable(() -> Frames.decode(body));
      if (error != null) {
        assertThat(error).isInstanceOf(ProtocolException.class);
        refused++;
      }
    }
    assertThat(refused).isBetween(1000, 19_000);
  }
}
