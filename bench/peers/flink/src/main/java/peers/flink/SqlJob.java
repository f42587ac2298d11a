package peers.flink;

import java.time.ZoneId;
import java.util.Properties;
import java.util.stream.Collectors;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import peers.Event;
import peers.Options;
import peers.Peer;

/** Runs a {@link SqlQuery} between two tables of the Kafka connector, in its JSON format. */
final class SqlJob {
  private static final String EVENTS = """
      CREATE TABLE events (
        %1$s,
        %2$s TIMESTAMP_LTZ(3),
        WATERMARK FOR %2$s AS %2$s - INTERVAL '%3$d' SECOND
      ) WITH (
        'scan.startup.mode' = 'earliest-offset',
        %4$s
      )
      """;

  private static final String RESULTS = """
      CREATE TABLE results (
        %s,
        `window` ROW<`start` TIMESTAMP_LTZ(3), `end` TIMESTAMP_LTZ(3)>
      ) WITH (
        'key.format' = 'raw',
        'key.fields' = '%s',
        'sink.delivery-guarantee' = 'exactly-once',
        'sink.transactional-id-prefix' = '%s',
        'sink.transaction-naming-strategy' = 'POOLING',
        %s
      )
      """;

  private static final String TOPIC = """
      'connector' = 'kafka',
      'topic' = '%s',
      'value.format' = 'json',
      'value.json.timestamp-format.standard' = 'ISO-8601',
      'properties.bootstrap.servers' = '%s',
      %s
      """;

  private SqlJob() {}

  /** Adds the job's operators to an environment. */
  static void attach(StreamExecutionEnvironment env, Options options, Peer.Run run) {
    var query = SqlQuery.of(run.workload());
    var consumer = Topics.consumerSettings(options);
    consumer.put("group.id", run.group());
    consumer.put("interceptor.classes", ReadingSignal.class.getName());
    String input = topic(run.input(), options, consumer);
    String output = topic(run.output(), options, Topics.producerSettings(options));

    var tables = StreamTableEnvironment.create(env);
    tables.getConfig().setLocalTimeZone(ZoneId.of("UTC"));
    tables.executeSql(EVENTS.formatted(query.eventColumns(), query.timeColumn(), Event.DISORDER_MS / 1000, input));
    tables.executeSql(RESULTS.formatted(query.resultColumns(), query.keyColumn(), run.group(), output));
    tables.createStatementSet().addInsertSql("INSERT INTO results " + query.select()).attachAsDataStream();
  }

  private static String topic(String name, Options options, Properties client) {
    String settings = client.entrySet().stream()
        .map(setting -> "'properties.%s' = '%s'".formatted(setting.getKey(), setting.getValue()))
        .collect(Collectors.joining(",\n"));
    return TOPIC.formatted(name, options.brokers(), settings);
  }
}
