import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CountDownLatch;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.Jedis;

/** Deletes a peer's keys as the baseline does: on a second thread, never waiting for a batch to fill. */
final class Unlinker {
  private static final int BATCH = 1000;

  /** Starts reading at a position, and returns what stops it. */
  interface Peer {
    AutoCloseable start(HostAndPort mysql, String file, long offset, Unlinker unlinker) throws Exception;
  }

  /** Takes: MySQL's address, Redis's, the binlog's file and offset, and the rows to warm up on. */
  static void run(String[] args, Peer peer) throws Exception {
    HostAndPort mysql = HostAndPort.from(args[0]), redis = HostAndPort.from(args[1]);
    long offset = Long.parseLong(args[3]);
    // The first reading does the same work, on keys that are not cached.
    Unlinker warmUp = new Unlinker(redis, "warm:", Integer.parseInt(args[4]));
    try (AutoCloseable reading = peer.start(mysql, args[2], offset, warmUp)) {
      warmUp.rowsLeft.await();
    }
    System.gc();
    peer.start(mysql, args[2], offset, new Unlinker(redis, "item:", 0));
    Thread.currentThread().join();
  }

  private final BlockingQueue<List<String>> queue = new ArrayBlockingQueue<>(4 * BATCH);
  private final String prefix;
  private final CountDownLatch rowsLeft;
  private List<String> keys = new ArrayList<>();

  private Unlinker(HostAndPort redis, String prefix, int rows) {
    this.prefix = prefix;
    rowsLeft = new CountDownLatch(rows);
    new Thread(() -> send(redis)).start();
  }

  /** Adds a row's keys, and those that an update left alone only once. An image that is absent has nulls. */
  void row(Object oldId, Object oldSku, Object newId, Object newSku) {
    add("", oldId, newId);
    add("sku:", oldSku, newSku);
    rowsLeft.countDown();
  }

  private void add(String kind, Object before, Object after) {
    if (before != null) keys.add(prefix + kind + before);
    if (after != null && !after.equals(before)) keys.add(prefix + kind + after);
  }

  void flush() throws InterruptedException {
    if (keys.isEmpty()) return;
    queue.put(keys);
    keys = new ArrayList<>();
  }

  private void send(HostAndPort address) {
    try (Jedis redis = new Jedis(address)) {
      while (true) {
        List<String> waiting = queue.take();
        while (waiting.size() < BATCH && !queue.isEmpty()) waiting.addAll(queue.take());
        for (int i = 0; i < waiting.size(); i += BATCH) {
          redis.unlink(waiting.subList(i, Math.min(i + BATCH, waiting.size())).toArray(String[]::new));
        }
      }
    } catch (Exception e) {
      fail(e);
    }
  }

  static void fail(Throwable cause) {
    cause.printStackTrace();
    Runtime.getRuntime().halt(1);
  }
}
