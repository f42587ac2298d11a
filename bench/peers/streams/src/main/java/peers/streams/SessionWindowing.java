package peers.streams;

import java.time.Duration;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.SessionWindows;
import org.apache.kafka.streams.kstream.Suppressed;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.SessionStore;
import peers.Accumulator;
import peers.Event;
import peers.SessionQuery;

/** Sessions by the DSL's own windows, for input that is partitioned by the key. */
final class SessionWindowing {
  private SessionWindowing() {}

  static <K, E extends Event<K>, A extends Accumulator<E, A>> KStream<byte[], byte[]> results(
      KStream<K, E> events, SessionQuery<K, E, A> query, boolean rocksdb) {
    var store = Materialized.<K, A, SessionStore<Bytes, byte[]>>as(SessionProcessor.STORE)
        .withStoreType(rocksdb ? Materialized.StoreType.ROCKS_DB : Materialized.StoreType.IN_MEMORY)
        .withValueSerde(new CodecSerde<>(query.accumulatorCodec()));
    return events.groupByKey()
        .windowedBy(SessionWindows.ofInactivityGapAndGrace(Duration.ofMillis(query.gapMs()), Duration.ofMillis(Event.DISORDER_MS)))
        .aggregate(query::newAccumulator,
            (key, event, accumulator) -> {
              accumulator.add(event);
              return accumulator;
            },
            (key, one, other) -> {
              one.merge(other);
              return one;
            },
            store)
        .suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded()))
        .toStream()
        .process(() -> new ContextualProcessor<Windowed<K>, A, byte[], byte[]>() {
          @Override
          public void process(Record<Windowed<K>, A> session) {
            var window = session.key().window();
            var result = query.result(session.key().key(), window.start(), window.end() + query.gapMs(), session.value());
            context().forward(new Record<>(result.key(), result.value(), context().currentSystemTimeMs()));
          }
        });
  }
}
