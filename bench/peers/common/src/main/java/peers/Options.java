package peers;

import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;

/** The command line, and the Kafka clients' settings, which are the same for both engines. */
public record Options(boolean rocksdb, String brokers, Path dir, String compression) {
  public static final int THREADS = 2;

  /** RocksDB's block cache and write buffers, for the whole process. The script run sets it beside the heap's size. */
  public static final long ROCKSDB_BYTES = Long.getLong("peers.rocksdb.mb", 1024) << 20;

  static Options parse(String[] args) {
    var flags = new HashMap<String, String>();
    for (int i = 1; i + 1 < args.length; i += 2) {
      flags.put(args[i], args[i + 1]);
    }
    boolean rocksdb = switch (args[0]) {
      case "heap" -> false;
      case "rocksdb" -> true;
      default -> throw new IllegalArgumentException("unknown store " + args[0]);
    };
    return new Options(
        rocksdb,
        required(flags, "--brokers"),
        Path.of(required(flags, "--dir")).toAbsolutePath(),
        required(flags, "--compression"));
  }

  private static String required(Map<String, String> flags, String name) {
    String value = flags.get(name);
    if (value == null) {
      throw new IllegalArgumentException(name + " is required");
    }
    return value;
  }

  public Map<String, Object> consumer() {
    return Map.of(
        "max.poll.records", "2000",
        "receive.buffer.bytes", "-1",
        "enable.metrics.push", false);
  }

  public Map<String, Object> producer() {
    return Map.of(
        "compression.type", compression,
        "batch.size", "262144",
        "linger.ms", "100",
        "send.buffer.bytes", "-1",
        "transaction.timeout.ms", "600000",
        "enable.metrics.push", false);
  }
}
