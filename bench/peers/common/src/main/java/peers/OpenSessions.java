package peers;

import java.util.function.Consumer;

/** One key's open sessions, as a list with the earliest first. Null is the empty list. */
public final class OpenSessions<E extends Event<?>, A extends Accumulator<E, A>> {
  private long start;
  private long end;
  private final A accumulator;
  private OpenSessions<E, A> next;

  private OpenSessions(long start, long end, A accumulator, OpenSessions<E, A> next) {
    this.start = start;
    this.end = end;
    this.accumulator = accumulator;
    this.next = next;
  }

  /** Adds the event to the list, which may be null, and returns the list. */
  public static <E extends Event<K>, K, A extends Accumulator<E, A>> OpenSessions<E, A> add(
      OpenSessions<E, A> list, E event, SessionQuery<K, E, A> query) {
    long start = event.time();
    long end = start + query.gapMs();
    OpenSessions<E, A> before = null;
    OpenSessions<E, A> session = list;
    for (; session != null && session.end <= start; session = session.next) {
      before = session;
    }
    if (session == null || end <= session.start) {
      session = new OpenSessions<>(start, end, query.newAccumulator(), session);
      if (before != null) {
        before.next = session;
      }
    }
    session.extend(start, end, event);
    return before == null ? session : list;
  }

  private void extend(long from, long to, E event) {
    start = Math.min(start, from);
    end = Math.max(end, to);
    accumulator.add(event);
    if (next != null && next.start < end) {
      end = next.end;
      accumulator.merge(next.accumulator);
      next = next.next;
    }
  }

  /** When the earliest session ends, unless another event comes. */
  public long end() {
    return end;
  }

  /** Emits the sessions that end by the watermark, and returns the rest. */
  public <K> OpenSessions<E, A> close(long watermark, K key, SessionQuery<K, ?, A> query, Consumer<Result> out) {
    OpenSessions<E, A> session = this;
    for (; session != null && session.end <= watermark; session = session.next) {
      out.accept(query.result(key, session.start, session.end, session.accumulator));
    }
    return session;
  }

  public OpenSessions<E, A> copy() {
    return new OpenSessions<>(start, end, accumulator.copy(), next == null ? null : next.copy());
  }

  public static <E extends Event<?>, A extends Accumulator<E, A>> Codec<OpenSessions<E, A>> codec(Codec<A> accumulators) {
    return new Codec<>(
        (list, out) -> {
          for (var session = list; session != null; session = session.next) {
            out.writeLong(session.start);
            Codec.writeNumber(session.end - session.start, out);
            accumulators.write(session.accumulator, out);
            out.writeBoolean(session.next != null);
          }
        },
        in -> {
          OpenSessions<E, A> list = null;
          OpenSessions<E, A> last = null;
          do {
            long start = in.readLong();
            var session = new OpenSessions<E, A>(start, start + Codec.readNumber(in), accumulators.read(in), null);
            if (last == null) {
              list = session;
            } else {
              last.next = session;
            }
            last = session;
          } while (in.readBoolean());
          return list;
        });
  }
}
