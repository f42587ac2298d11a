package peers;

/** The fields of an input record that one query needs. Immutable. */
public interface Event<K> {
  /** How far out of order a partition may be. */
  long DISORDER_MS = 5_000;

  K key();

  /** Milliseconds since 1970. */
  long time();
}
