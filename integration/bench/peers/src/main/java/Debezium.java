import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.RecordChangeEvent;
import io.debezium.engine.format.ChangeEventFormat;
import java.io.ObjectOutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.source.SourceRecord;
import redis.clients.jedis.HostAndPort;

/** Debezium's embedded engine, handing over batches of records with no conversion. */
public final class Debezium {
  public static void main(String[] args) throws Exception {
    System.setProperty("org.slf4j.simpleLogger.defaultLogLevel", "error");
    java.util.logging.Logger.getLogger("").setLevel(java.util.logging.Level.WARNING);
    Unlinker.run(args, Debezium::start);
  }

  private static AutoCloseable start(HostAndPort mysql, String file, long offset, Unlinker unlinker) throws Exception {
    Properties config = new Properties();
    config.putAll(Map.ofEntries(
        Map.entry("name", "bench"),
        Map.entry("topic.prefix", "bench"),
        Map.entry("connector.class", "io.debezium.connector.mysql.MySqlConnector"),
        Map.entry("database.hostname", mysql.getHost()),
        Map.entry("database.port", "" + mysql.getPort()),
        Map.entry("database.user", "peer"),
        Map.entry("database.password", "peer"),
        Map.entry("driver.allowPublicKeyRetrieval", "true"),
        Map.entry("database.server.id", "4242"),
        Map.entry("database.ssl.mode", "disabled"),
        Map.entry("database.include.list", "shop"),
        Map.entry("table.include.list", "shop.items"),
        Map.entry("column.include.list", "shop.items.id,shop.items.sku"),
        Map.entry("include.schema.changes", "false"),
        Map.entry("tombstones.on.delete", "false"),
        // Reads the tables' definitions, and no rows.
        Map.entry("snapshot.mode", "recovery"),
        Map.entry("snapshot.locking.mode", "none"),
        Map.entry("schema.history.internal", "io.debezium.relational.history.MemorySchemaHistory"),
        Map.entry("offset.storage.file.filename", storeOffset(file, offset).toString()),
        Map.entry("max.batch.size", "8192"),
        Map.entry("max.queue.size", "65536"),
        Map.entry("poll.interval.ms", "5")));
    DebeziumEngine<RecordChangeEvent<SourceRecord>> engine = DebeziumEngine.create(ChangeEventFormat.of(Connect.class))
        .using(config)
        .using((success, message, error) -> {
          if (!success) Unlinker.fail(new IllegalStateException(message, error));
        })
        .notifying((events, committer) -> handle(events, unlinker))
        .build();
    new Thread(engine).start();
    return engine;
  }

  private static void handle(List<RecordChangeEvent<SourceRecord>> events, Unlinker unlinker) throws InterruptedException {
    for (RecordChangeEvent<SourceRecord> event : events) {
      if (event.record().value() instanceof Struct change && change.schema().field("before") != null) {
        Struct before = change.getStruct("before"), after = change.getStruct("after");
        unlinker.row(value(before, "id"), value(before, "sku"), value(after, "id"), value(after, "sku"));
      }
    }
    unlinker.flush();
  }

  private static Object value(Struct row, String column) {
    return row == null ? null : row.get(column);
  }

  /** Writes the file that the engine would have left, had it stopped at that position. */
  private static Path storeOffset(String file, long offset) throws Exception {
    Map<byte[], byte[]> offsets = new HashMap<>();
    offsets.put("[\"bench\",{\"server\":\"bench\"}]".getBytes(), "{\"file\":\"%s\",\"pos\":%d}".formatted(file, offset).getBytes());
    Path path = Files.createTempFile("offsets", null);
    try (ObjectOutputStream out = new ObjectOutputStream(Files.newOutputStream(path))) {
      out.writeObject(offsets);
    }
    return path;
  }
}
