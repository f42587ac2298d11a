package peers.streams;

import java.time.Duration;
import java.util.Arrays;
import java.util.Optional;
import java.util.Set;
import java.util.function.ToIntFunction;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import peers.Codec;
import peers.Event;
import peers.Options;

/**
 * A repartition that carries watermarks. Stream time after a repartition is that of the fastest source task, which
 * makes the others' records late. Here each source task reports its own progress, and the slowest counts.
 */
final class Shuffle {
  /** A message holds its own key, but a repartition drops records whose key is null. */
  static final byte[] NO_KEY = {};

  sealed interface Message<T> {}

  record Data<T>(T value) implements Message<T> {}

  /** Tells the target partition that the source partition has sent all that is before the time. */
  record Watermark<T>(int source, int target, long time) implements Message<T> {}

  private Shuffle() {}

  /** Sends each event to the task that has its key. There is one such task for each thread. */
  static <E extends Event<?>> KStream<byte[], Message<E>> byKey(KStream<byte[], E> events, Codec<E> codec) {
    return repartition(events.process(Sender<E>::new), codec, Options.THREADS, event -> event.key().hashCode());
  }

  static <T> KStream<byte[], Message<T>> repartition(
      KStream<byte[], Message<T>> messages, Codec<T> codec, int partitions, ToIntFunction<T> hash) {
    return messages.repartition(Repartitioned.with(Serdes.ByteArray(), new CodecSerde<>(messageCodec(codec)))
        .withName("shuffle")
        .withNumberOfPartitions(partitions)
        .withStreamPartitioner((topic, key, message, count) -> Optional.of(Set.of(message instanceof Data<T> data
            ? Math.floorMod(hash.applyAsInt(data.value), count)
            : ((Watermark<T>) message).target))));
  }

  private static <T> Codec<Message<T>> messageCodec(Codec<T> values) {
    return new Codec<>(
        (message, out) -> {
          out.writeBoolean(message instanceof Data);
          if (message instanceof Data<T> data) {
            values.write(data.value, out);
          } else if (message instanceof Watermark<T> watermark) {
            out.writeInt(watermark.source);
            out.writeInt(watermark.target);
            out.writeLong(watermark.time);
          }
        },
        in -> in.readBoolean() ? new Data<>(values.read(in)) : new Watermark<>(in.readInt(), in.readInt(), in.readLong()));
  }

  /** The receiving task's view of its sources. */
  static final class Progress {
    private final long[] times;

    Progress(int sources) {
      times = new long[sources];
      Arrays.fill(times, Long.MIN_VALUE);
    }

    /** Returns the slowest source's watermark. */
    long advance(Watermark<?> watermark) {
      times[watermark.source] = watermark.time;
      return Arrays.stream(times).min().orElseThrow();
    }
  }

  private static final class Sender<E extends Event<?>> extends ContextualProcessor<byte[], E, byte[], Message<E>> {
    private long watermark = Long.MIN_VALUE;
    private long sent = Long.MIN_VALUE;

    @Override
    public void init(ProcessorContext<byte[], Message<E>> context) {
      super.init(context);
      context.schedule(Duration.ofMillis(200), PunctuationType.WALL_CLOCK_TIME, this::sendWatermark);
    }

    @Override
    public void process(Record<byte[], E> record) {
      watermark = Math.max(watermark, record.value().time() - Event.DISORDER_MS);
      context().forward(new Record<>(NO_KEY, new Data<>(record.value()), record.timestamp()));
    }

    private void sendWatermark(long now) {
      if (watermark > sent) {
        sent = watermark;
        for (int target = 0; target < Options.THREADS; target++) {
          context().forward(new Record<>(NO_KEY, new Watermark<E>(context().taskId().partition(), target, sent), now));
        }
      }
    }
  }
}
