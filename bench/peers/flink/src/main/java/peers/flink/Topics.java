package peers.flink;

import java.io.IOException;
import java.io.Serializable;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.Properties;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.lineage.DefaultKafkaDatasetFacet;
import org.apache.flink.connector.kafka.lineage.DefaultKafkaDatasetIdentifier;
import org.apache.flink.connector.kafka.lineage.KafkaDatasetFacet;
import org.apache.flink.connector.kafka.lineage.KafkaDatasetFacetProvider;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.sink.TransactionNamingStrategy;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import peers.Codec;
import peers.Console;
import peers.Event;
import peers.Options;
import peers.Peer;
import peers.Result;

/** A job's source and sink. */
record Topics(StreamExecutionEnvironment env, Options options, Peer.Run run) {
  /** Results are chained to the sink, so they are never serialized. */
  static final TypeInformation<Result> RESULT = CodecType.immutable(new Codec<>(null, null));

  interface Parser<E> extends Serializable {
    E parse(byte[] value) throws IOException;
  }

  static Properties consumerSettings(Options options) {
    var settings = new Properties();
    options.consumer().forEach((name, value) -> settings.put(name, value.toString()));
    settings.put("isolation.level", "read_committed");
    settings.put("register.consumer.metrics", "false");
    return settings;
  }

  static Properties producerSettings(Options options) {
    var settings = new Properties();
    options.producer().forEach((name, value) -> settings.put(name, value.toString()));
    settings.put("register.producer.metrics", "false");
    return settings;
  }

  <E extends Event<?>> DataStream<E> read(Parser<E> parser, Codec<E> codec) {
    var source = KafkaSource.<E>builder()
        .setBootstrapServers(options.brokers())
        .setTopics(run.input())
        .setGroupId(run.group())
        .setStartingOffsets(OffsetsInitializer.earliest())
        .setProperties(consumerSettings(options))
        .setDeserializer(new Values<>(parser, CodecType.immutable(codec)))
        .build();
    var watermarks = WatermarkStrategy.<E>forBoundedOutOfOrderness(Duration.ofMillis(Event.DISORDER_MS))
        .withTimestampAssigner((event, recordTime) -> event.time());
    return env.fromSource(source, watermarks, "events");
  }

  void write(DataStream<Result> results) {
    var sink = KafkaSink.<Result>builder()
        .setBootstrapServers(options.brokers())
        .setKafkaProducerConfig(producerSettings(options))
        .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
        .setTransactionalIdPrefix(run.group())
        .setTransactionNamingStrategy(TransactionNamingStrategy.POOLING)
        .setRecordSerializer(new Records(run.output()))
        .build();
    results.sinkTo(sink).setParallelism(results.getParallelism());
  }

  private record Values<E>(Parser<E> parser, TypeInformation<E> type) implements KafkaRecordDeserializationSchema<E> {
    @Override
    public void deserialize(ConsumerRecord<byte[], byte[]> record, Collector<E> out) throws IOException {
      Console.reading();
      out.collect(parser.parse(record.value()));
    }

    @Override
    public TypeInformation<E> getProducedType() {
      return type;
    }
  }

  /** The pool of transactional ids must be told the topic, which it learns from the facet. */
  private record Records(String topic) implements KafkaRecordSerializationSchema<Result>, KafkaDatasetFacetProvider {
    @Override
    public ProducerRecord<byte[], byte[]> serialize(Result result, KafkaSinkContext context, Long time) {
      return new ProducerRecord<>(topic, result.key(), result.value());
    }

    @Override
    public Optional<KafkaDatasetFacet> getKafkaDatasetFacet() {
      return Optional.of(new DefaultKafkaDatasetFacet(DefaultKafkaDatasetIdentifier.ofTopics(List.of(topic))));
    }
  }
}
