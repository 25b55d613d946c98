package io.sparknccl.internal.connect;

import io.sparknccl.internal.rendezvous.Daemons;
import io.sparknccl.internal.shims.ConnectServer;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerEvent;
import org.apache.spark.sql.SparkSession;

/** The Connect sessions that have made a request, until they close or expire. */
final class Clients {
  private static final Map<SparkSession, Client> ALL = new ConcurrentHashMap<>();

  private Clients() {}

  /** Returns the session's state if it has any, and otherwise an empty one. */
  static Client peek(SparkSession spark) {
    return Optional.ofNullable(ALL.get(spark)).orElseGet(Client::new);
  }

  /** Call it on the thread that executes one of the session's requests. */
  static Client of(SparkSession spark) {
    return ALL.computeIfAbsent(spark, Clients::watched);
  }

  private static Client watched(SparkSession spark) {
    SparkContext context = spark.sparkContext();
    String operation =
        ConnectServer.currentOperation(context)
            .orElseThrow(
                () ->
                    new IllegalArgumentException(
                        "Invalid request: only a Spark Connect operation can execute it."));
    Client client = new Client();
    context.addSparkListener(
        new SparkListener() {
          @Override
          public void onOtherEvent(SparkListenerEvent event) {
            if (ConnectServer.closesSessionOf(operation, event)) {
              ALL.remove(spark);
              // Closing waits for the ranks, which the thread of all listeners must not.
              Daemons.start(
                  "spark-nccl-closing",
                  () -> {
                    context.removeSparkListener(this);
                    client.close();
                  });
            }
          }
        });
    return client;
  }
}
