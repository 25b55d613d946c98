package io.sparknccl.internal.python;

import io.sparknccl.internal.rendezvous.Sockets;
import java.io.Closeable;
import java.io.IOException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import org.apache.commons.io.FileUtils;
import org.apache.commons.lang3.math.NumberUtils;

/** A Unix socket for one connection, in a folder that only this user can enter. */
final class PrivateSocket implements Closeable {
  private static final String PREFIX = "spark-nccl-rank-";

  /** A socket's path has at most 107 bytes, which java.io.tmpdir under YARN would pass. */
  private static final Path ROOT = Path.of(System.getProperty("jdk.net.unixdomain.tmpdir", "/tmp"));

  static {
    removeAbandoned();
  }

  private final Path folder;
  private final ServerSocketChannel listener;

  PrivateSocket() throws IOException {
    folder = Files.createTempDirectory(ROOT, PREFIX + ProcessHandle.current().pid() + "-");
    listener = ServerSocketChannel.open(StandardProtocolFamily.UNIX);
    try {
      listener.bind(UnixDomainSocketAddress.of(path()));
    } catch (IOException e) {
      close();
      throw e;
    }
  }

  Path path() {
    return folder.resolve("socket");
  }

  /** Waits for the connection, which then has no name that a crash could leave behind. */
  SocketChannel accept() throws IOException {
    try {
      return listener.accept();
    } finally {
      close();
    }
  }

  @Override
  public void close() {
    Sockets.closeQuietly(listener);
    FileUtils.deleteQuietly(folder.toFile());
  }

  /** Removes the folders of executors that died while a worker was starting. */
  private static void removeAbandoned() {
    try (DirectoryStream<Path> folders = Files.newDirectoryStream(ROOT, PREFIX + "*")) {
      for (Path folder : folders) {
        String owner = folder.getFileName().toString().substring(PREFIX.length()).split("-", 2)[0];
        if (ProcessHandle.of(NumberUtils.toLong(owner, 1)).isEmpty()
            && Files.isDirectory(folder, LinkOption.NOFOLLOW_LINKS)) {
          // Another user's stay.
          folder.resolve("socket").toFile().delete();
          folder.toFile().delete();
        }
      }
    } catch (IOException ignored) {
      // Making the new folder says what is wrong.
    }
  }
}
