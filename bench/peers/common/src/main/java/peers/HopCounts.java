package peers;

import static peers.TopUsers.HOP_MS;
import static peers.TopUsers.SIZE_MS;

import java.util.Arrays;

/** One user's events in each hop, so that an event is counted once and not in every window that holds it. */
public final class HopCounts {
  public static final Codec<HopCounts> CODEC = new Codec<>(
      (counts, out) -> {
        Codec.writeNumber(counts.pairs.length, out);
        for (long number : counts.pairs) {
          Codec.writeNumber(number, out);
        }
      },
      in -> {
        long[] pairs = new long[(int) Codec.readNumber(in)];
        for (int i = 0; i < pairs.length; i++) {
          pairs[i] = Codec.readNumber(in);
        }
        return new HopCounts(pairs);
      });

  /** A hop's number, then its count. */
  private long[] pairs;

  public HopCounts() {
    this(new long[0]);
  }

  private HopCounts(long[] pairs) {
    this.pairs = pairs;
  }

  /** The end of the earliest window that holds the time. */
  public static long firstEnd(long time) {
    return (Math.floorDiv(time, HOP_MS) + 1) * HOP_MS;
  }

  /** Counts an event, and forgets the hops whose windows have all ended by the watermark. */
  public void add(long time, long watermark) {
    long hop = Math.floorDiv(time, HOP_MS);
    int free = pairs.length;
    for (int i = 0; i < pairs.length; i += 2) {
      if (pairs[i] == hop) {
        pairs[i + 1]++;
        return;
      }
      if (pairs[i] * HOP_MS + SIZE_MS <= watermark) {
        free = i;
      }
    }
    if (free == pairs.length) {
      pairs = Arrays.copyOf(pairs, free + 2);
    }
    pairs[free] = hop;
    pairs[free + 1] = 1;
  }

  /** The events in the window with this end. */
  public long events(long end) {
    long events = 0;
    for (int i = 0; i < pairs.length; i += 2) {
      long start = pairs[i] * HOP_MS;
      if (end - SIZE_MS <= start && start < end) {
        events += pairs[i + 1];
      }
    }
    return events;
  }

  /** The end of the first window with events that ends after the given end, or Long.MAX_VALUE. */
  public long nextEnd(long end) {
    long next = Long.MAX_VALUE;
    for (int i = 0; i < pairs.length; i += 2) {
      long start = pairs[i] * HOP_MS;
      if (start + SIZE_MS > end) {
        next = Math.min(next, Math.max(start, end) + HOP_MS);
      }
    }
    return next;
  }

  public HopCounts copy() {
    return new HopCounts(pairs.clone());
  }
}
