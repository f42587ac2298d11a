package peers;

import java.io.IOException;
import java.io.Serializable;

/** What an engine must know to aggregate events of type E, for each key K and session, in an A. */
public interface SessionQuery<K, E extends Event<K>, A extends Accumulator<E, A>> extends Serializable {
  long gapMs();

  E parse(byte[] value) throws IOException;

  A newAccumulator();

  Codec<K> keyCodec();

  Codec<E> eventCodec();

  Codec<A> accumulatorCodec();

  /** The session's end is its last event's time plus the gap. */
  Result result(K key, long start, long end, A accumulator);
}
