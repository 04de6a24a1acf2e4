import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import com.alibaba.otter.canal.common.AbstractCanalLifeCycle;
import com.alibaba.otter.canal.common.alarm.LogAlarmHandler;
import com.alibaba.otter.canal.filter.aviater.AviaterRegexFilter;
import com.alibaba.otter.canal.parse.inbound.mysql.MysqlEventParser;
import com.alibaba.otter.canal.parse.index.MemoryLogPositionManager;
import com.alibaba.otter.canal.parse.support.AuthenticationInfo;
import com.alibaba.otter.canal.protocol.CanalEntry.Column;
import com.alibaba.otter.canal.protocol.CanalEntry.Entry;
import com.alibaba.otter.canal.protocol.CanalEntry.EntryType;
import com.alibaba.otter.canal.protocol.CanalEntry.RowChange;
import com.alibaba.otter.canal.protocol.CanalEntry.RowData;
import com.alibaba.otter.canal.protocol.position.EntryPosition;
import com.alibaba.otter.canal.sink.CanalEventSink;
import com.google.protobuf.InvalidProtocolBufferException;
import java.net.InetSocketAddress;
import java.util.List;
import org.slf4j.LoggerFactory;
import redis.clients.jedis.HostAndPort;

/** Alibaba Canal's parser, with neither its store nor its server between it and the handler. */
public final class Canal extends AbstractCanalLifeCycle implements CanalEventSink<List<Entry>> {
  public static void main(String[] args) throws Exception {
    ((Logger) LoggerFactory.getLogger(Logger.ROOT_LOGGER_NAME)).setLevel(Level.ERROR);
    Unlinker.run(args, Canal::read);
  }

  private static AutoCloseable read(HostAndPort mysql, String file, long offset, Unlinker unlinker) {
    MysqlEventParser parser = new MysqlEventParser();
    parser.setDestination("bench");
    parser.setSlaveId(4242);
    parser.setMasterInfo(new AuthenticationInfo(new InetSocketAddress(mysql.getHost(), mysql.getPort()), "peer", "peer"));
    parser.setMasterPosition(new EntryPosition(file, offset));
    MemoryLogPositionManager positions = new MemoryLogPositionManager();
    positions.start();
    parser.setLogPositionManager(positions);
    parser.setEventFilter(new AviaterRegexFilter("shop\\.items"));
    parser.setFieldFilter("shop.items:id/sku");
    parser.setParallel(true);
    parser.setParallelThreadSize(Runtime.getRuntime().availableProcessors());
    parser.setParallelBufferSize(1024);
    parser.setReceiveBufferSize(1 << 20);
    parser.setEventSink(new Canal(unlinker));
    parser.setAlarmHandler(new LogAlarmHandler() {
      @Override
      public void sendAlarm(String destination, String message) {
        Unlinker.fail(new IllegalStateException(message)); // the parser would retry for ever
      }
    });
    parser.start();
    return parser::stop;
  }

  private final Unlinker unlinker;

  private Canal(Unlinker unlinker) {
    this.unlinker = unlinker;
  }

  @Override
  public boolean sink(List<Entry> entries, InetSocketAddress source, String destination) throws InterruptedException {
    try {
      for (Entry entry : entries) {
        if (entry.getEntryType() != EntryType.ROWDATA) continue;
        for (RowData row : RowChange.parseFrom(entry.getStoreValue()).getRowDatasList()) {
          List<Column> before = row.getBeforeColumnsList(), after = row.getAfterColumnsList();
          unlinker.row(value(before, "id"), value(before, "sku"), value(after, "id"), value(after, "sku"));
        }
      }
    } catch (InvalidProtocolBufferException e) {
      Unlinker.fail(e);
    }
    unlinker.flush();
    return true;
  }

  private static String value(List<Column> row, String name) {
    for (Column column : row) {
      if (column.getName().equals(name)) return column.getValue();
    }
    return null;
  }

  @Override
  public void interrupt() {}
}
