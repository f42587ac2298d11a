package peers.streams;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;
import peers.Console;
import peers.Options;
import peers.Peer;

/** Runs each job as a Kafka Streams application. */
public record StreamsPeer(Options options) implements Peer {
  /** The record cache. The script run sets it beside the heap's size. */
  static final long CACHE_BYTES = Long.getLong("peers.streams.cache.mb", 0) << 20;

  /** Whether sessions are the DSL's own windows, and not a processor's. */
  static final boolean WINDOWS = !Boolean.getBoolean("peers.streams.process");

  public static void main(String[] args) {
    Console.serve(args, StreamsPeer::new);
  }

  @Override
  public String versions() throws IOException {
    var build = new Properties();
    try (var in = KafkaStreams.class.getResourceAsStream("/kafka/kafka-streams-version.properties")) {
      build.load(in);
    }
    return "Kafka Streams " + build.getProperty("version");
  }

  @Override
  public AutoCloseable start(Run run) throws Exception {
    var streams = new KafkaStreams(Topologies.build(options, run, partitions(run.input())), settings(run));
    streams.setUncaughtExceptionHandler(cause -> {
      Console.fail(cause);
      return StreamThreadExceptionResponse.SHUTDOWN_CLIENT;
    });
    streams.start();
    return streams;
  }

  private int partitions(String topic) throws Exception {
    try (var admin = Admin.create(Map.<String, Object>of(StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, options.brokers()))) {
      return admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic).partitions().size();
    }
  }

  private Properties settings(Run run) {
    var settings = new Properties();
    settings.put(StreamsConfig.APPLICATION_ID_CONFIG, run.group());
    settings.put(StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, options.brokers());
    settings.put(StreamsConfig.STATE_DIR_CONFIG, run.dir().toString());
    settings.put(StreamsConfig.PROCESSING_GUARANTEE_CONFIG, StreamsConfig.EXACTLY_ONCE_V2);
    settings.put(StreamsConfig.COMMIT_INTERVAL_MS_CONFIG, run.commitMs());
    settings.put(StreamsConfig.NUM_STREAM_THREADS_CONFIG, Options.THREADS);
    settings.put(StreamsConfig.STATESTORE_CACHE_MAX_BYTES_CONFIG, CACHE_BYTES);
    settings.put(StreamsConfig.ROCKSDB_CONFIG_SETTER_CLASS_CONFIG, RocksSettings.class);
    settings.put(StreamsConfig.ENABLE_METRICS_PUSH_CONFIG, false);
    options.consumer().forEach((name, value) -> settings.put(StreamsConfig.consumerPrefix(name), value));
    options.producer().forEach((name, value) -> settings.put(StreamsConfig.producerPrefix(name), value));
    return settings;
  }
}
