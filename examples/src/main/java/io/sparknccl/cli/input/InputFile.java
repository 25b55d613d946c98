package io.sparknccl.cli.input;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.Serializable;
import java.nio.ByteBuffer;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.io.compress.CompressionCodecFactory;
import org.apache.spark.TaskContext;
import org.apache.spark.util.SerializableConfiguration;
import org.apache.spark.util.TaskCompletionListener;

/** One file on any of Hadoop's file systems, which the driver and the executors can open. */
record InputFile(java.net.URI uri, SerializableConfiguration conf) implements Serializable {
  private static final int HEAD_BYTES = 1 << 16;

  String name() {
    return new Path(uri).getName();
  }

  /** The first bytes, uncompressed. */
  byte[] head() throws IOException {
    try (InputStream in = open()) {
      return in.readNBytes(HEAD_BYTES);
    }
  }

  /** Opens the file as text, in the encoding that its start suggests, past any byte-order mark. */
  BufferedReader text() throws IOException {
    Charset charset = charset(head());
    BufferedReader reader = new BufferedReader(new InputStreamReader(open(), charset));
    reader.mark(1);
    if (reader.read() != '\uFEFF') {
      reader.reset();
    }
    return reader;
  }

  /** As {@link #text}, and closed when the calling task ends. */
  BufferedReader textForTask() throws IOException {
    BufferedReader reader = text();
    TaskContext.get()
        .addTaskCompletionListener((TaskCompletionListener) task -> IOUtils.closeStream(reader));
    return reader;
  }

  private InputStream open() throws IOException {
    Path path = new Path(uri);
    CompressionCodec codec = new CompressionCodecFactory(conf.value()).getCodec(path);
    InputStream raw = path.getFileSystem(conf.value()).open(path);
    return codec == null ? raw : codec.createInputStream(raw);
  }

  private static Charset charset(byte[] head) {
    int start = head.length < 2 ? -1 : ByteBuffer.wrap(head).getChar();
    if (start == 0xfffe || (start > 0 && head[1] == 0)) {
      return StandardCharsets.UTF_16LE;
    }
    if (start == 0xfeff || (start > 0 && head[0] == 0)) {
      return StandardCharsets.UTF_16BE;
    }
    // The head may stop inside a character.
    boolean whole = head.length < HEAD_BYTES;
    boolean invalid =
        UTF_8
            .newDecoder()
            .decode(ByteBuffer.wrap(head), java.nio.CharBuffer.allocate(head.length), whole)
            .isError();
    return invalid ? Charset.forName("windows-1252") : UTF_8;
  }
}
