package peers.streams;

import java.io.IOException;
import org.apache.kafka.common.errors.SerializationException;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.state.Stores;
import peers.Accumulator;
import peers.ClickTotals;
import peers.Console;
import peers.Event;
import peers.HopCounts;
import peers.OpenSessions;
import peers.Options;
import peers.Peer;
import peers.SessionQuery;
import peers.TopUsers;
import peers.Workload;

/** Wires a workload's processors and stores between its topics. */
final class Topologies {
  private interface Parser<E> {
    E parse(byte[] value) throws IOException;
  }

  private final StreamsBuilder builder = new StreamsBuilder();
  private final Options options;
  private final String input;
  private final int partitions;

  private Topologies(Options options, String input, int partitions) {
    this.options = options;
    this.input = input;
    this.partitions = partitions;
  }

  static Topology build(Options options, Peer.Run run, int inputPartitions) {
    if (StreamsPeer.WINDOWS && !(run.workload() instanceof Workload.Sessions s && s.query() instanceof ClickTotals && s.keyed())) {
      throw new IllegalArgumentException("the DSL's windows run only the count and sum of keyed clicks");
    }
    var job = new Topologies(options, run.input(), inputPartitions);
    var results = run.workload() instanceof Workload.Sessions sessions
        ? job.sessions(sessions.query(), sessions.keyed())
        : job.topN();
    results.to(run.output(), Produced.with(Serdes.ByteArray(), Serdes.ByteArray()));
    return job.builder.build();
  }

  private <K, E extends Event<K>, A extends Accumulator<E, A>> KStream<byte[], byte[]> sessions(
      SessionQuery<K, E, A> query, boolean keyed) {
    if (StreamsPeer.WINDOWS) {
      return SessionWindowing.results(readKeyed(new ClickTotals()), new ClickTotals(), options.rocksdb());
    }
    addStore(SessionProcessor.STORE, new CodecSerde<>(query.keyCodec()),
        new CodecSerde<>(OpenSessions.<E, A>codec(query.accumulatorCodec())));
    KStream<byte[], E> events = read(query::parse);
    return keyed
        ? events.process(() -> SessionProcessor.direct(query), SessionProcessor.STORE)
        : Shuffle.byKey(events, query.eventCodec())
            .process(() -> SessionProcessor.shuffled(query, partitions), SessionProcessor.STORE);
  }

  private KStream<byte[], byte[]> topN() {
    addStore(HopProcessor.STORE, Serdes.String(), new CodecSerde<>(HopCounts.CODEC));
    addStore(RankProcessor.STORE, Serdes.Long(), new CodecSerde<>(TopUsers.CODEC));
    var scores = read(TopUsers::parse).process(HopProcessor::new, HopProcessor.STORE);
    return Shuffle.repartition(scores, TopUsers.SCORE, 1, score -> 0)
        .process(() -> new RankProcessor(partitions), RankProcessor.STORE);
  }

  private <E> KStream<byte[], E> read(Parser<E> parser) {
    return builder.stream(input, Consumed.with(Serdes.ByteArray(), parsing(parser)));
  }

  /** Reads events with their own times, under the record's key. */
  private <E extends Event<String>> KStream<String, E> readKeyed(SessionQuery<String, E, ?> query) {
    return builder.stream(input, Consumed.with(Serdes.String(), parsing(query::parse))
        .withTimestampExtractor((record, partitionTime) -> ((Event<?>) record.value()).time()));
  }

  private static <E> Serde<E> parsing(Parser<E> parser) {
    return Serdes.serdeFrom(
        (topic, event) -> {
          throw new UnsupportedOperationException("the input is only read");
        },
        (topic, value) -> {
          Console.reading();
          try {
            return parser.parse(value);
          } catch (IOException e) {
            throw new SerializationException(e);
          }
        });
  }

  private <K, V> void addStore(String name, Serde<K> keys, Serde<V> values) {
    var supplier = options.rocksdb() ? Stores.persistentKeyValueStore(name) : Stores.inMemoryKeyValueStore(name);
    var store = Stores.keyValueStoreBuilder(supplier, keys, values);
    builder.addStateStore(StreamsPeer.CACHE_BYTES > 0 ? store.withCachingEnabled() : store);
  }
}
