package io.sparknccl.internal.rendezvous;

/** Starts threads that may outlive the job that caused them. */
public final class Daemons {
  private Daemons() {}

  public static Thread start(String name, Runnable body) {
    Thread thread = create(name, body);
    thread.start();
    return thread;
  }

  /** Makes a daemon thread that keeps neither the caller's class loader nor its thread locals. */
  public static Thread create(String name, Runnable body) {
    Thread thread = new Thread(null, body, name, 0, false);
    thread.setDaemon(true);
    thread.setContextClassLoader(Daemons.class.getClassLoader());
    return thread;
  }
}
