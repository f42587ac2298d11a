package peers.streams;

import java.util.PriorityQueue;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import peers.Accumulator;
import peers.Event;
import peers.OpenSessions;
import peers.SessionQuery;

/** Keeps each key's open sessions in a key-value store, and forwards each session once, when it closes. */
abstract class SessionProcessor<K, E extends Event<K>, A extends Accumulator<E, A>, KIn, VIn>
    implements Processor<KIn, VIn, byte[], byte[]> {
  static final String STORE = "sessions";

  private record Timer<K>(long time, K key) implements Comparable<Timer<K>> {
    @Override
    public int compareTo(Timer<K> other) {
      return Long.compare(time, other.time);
    }
  }

  private final SessionQuery<K, E, A> query;
  /** A timer is moved only when it fires. The queue is rebuilt from the store, so it needs no changelog. */
  private final PriorityQueue<Timer<K>> timers = new PriorityQueue<>();
  private ProcessorContext<byte[], byte[]> context;
  private KeyValueStore<K, OpenSessions<E, A>> store;
  private long watermark = Long.MIN_VALUE;

  private SessionProcessor(SessionQuery<K, E, A> query) {
    this.query = query;
  }

  /** For input that is partitioned by the key, where time is the task's own. */
  static <K, E extends Event<K>, A extends Accumulator<E, A>> Processor<byte[], E, byte[], byte[]> direct(
      SessionQuery<K, E, A> query) {
    return new SessionProcessor<K, E, A, byte[], E>(query) {
      @Override
      public void process(Record<byte[], E> record) {
        add(record.value());
        advance(record.value().time() - Event.DISORDER_MS);
      }
    };
  }

  /** For the far side of a {@link Shuffle} from so many partitions. */
  static <K, E extends Event<K>, A extends Accumulator<E, A>> Processor<byte[], Shuffle.Message<E>, byte[], byte[]> shuffled(
      SessionQuery<K, E, A> query, int sources) {
    var progress = new Shuffle.Progress(sources);
    return new SessionProcessor<K, E, A, byte[], Shuffle.Message<E>>(query) {
      @Override
      public void process(Record<byte[], Shuffle.Message<E>> record) {
        if (record.value() instanceof Shuffle.Data<E> data) {
          add(data.value());
        } else {
          advance(progress.advance((Shuffle.Watermark<E>) record.value()));
        }
      }
    };
  }

  @Override
  public void init(ProcessorContext<byte[], byte[]> context) {
    this.context = context;
    store = context.getStateStore(STORE);
    try (var all = store.all()) {
      all.forEachRemaining(entry -> timers.add(new Timer<>(entry.value.end(), entry.key)));
    }
  }

  final void add(E event) {
    if (event.time() < watermark) {
      return;
    }
    var before = store.get(event.key());
    var after = OpenSessions.add(before, event, query);
    store.put(event.key(), after);
    if (after != before) {
      timers.add(new Timer<>(after.end(), event.key()));
    }
  }

  final void advance(long time) {
    watermark = Math.max(watermark, time);
    while (!timers.isEmpty() && timers.peek().time <= watermark) {
      K key = timers.poll().key;
      var before = store.get(key);
      if (before == null) {
        continue;
      }
      var after = before.close(watermark, key, query,
          result -> context.forward(new Record<>(result.key(), result.value(), context.currentSystemTimeMs())));
      if (after != before) {
        store.put(key, after);
      }
      if (after != null) {
        timers.add(new Timer<>(after.end(), key));
      }
    }
  }
}
