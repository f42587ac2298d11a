package peers.streams;

import java.util.ArrayList;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import peers.Event;
import peers.HopCounts;
import peers.TopUsers;
import peers.TopUsers.Hit;
import peers.TopUsers.Score;

/** Counts one partition's users, and forwards its best three as each window closes. */
final class HopProcessor extends ContextualProcessor<byte[], Hit, byte[], Shuffle.Message<Score>> {
  static final String STORE = "counts";

  private KeyValueStore<String, HopCounts> store;
  private long watermark = Long.MIN_VALUE;
  /** The end of the earliest open window with events. */
  private long nextEnd = Long.MAX_VALUE;

  @Override
  public void init(ProcessorContext<byte[], Shuffle.Message<Score>> context) {
    super.init(context);
    store = context.getStateStore(STORE);
  }

  @Override
  public void process(Record<byte[], Hit> record) {
    Hit hit = record.value();
    if (hit.time() < watermark) {
      return;
    }
    HopCounts counts = store.get(hit.key());
    if (counts == null) {
      counts = new HopCounts();
    }
    counts.add(hit.time(), watermark);
    store.put(hit.key(), counts);

    nextEnd = Math.min(nextEnd, HopCounts.firstEnd(hit.time()));
    watermark = Math.max(watermark, hit.time() - Event.DISORDER_MS);
    if (nextEnd <= watermark) {
      do {
        close(nextEnd);
      } while (nextEnd <= watermark);
      send(new Shuffle.Watermark<>(context().taskId().partition(), 0, watermark));
    }
  }

  private void close(long end) {
    var best = new TopUsers();
    var gone = new ArrayList<String>();
    nextEnd = Long.MAX_VALUE;
    try (var all = store.all()) {
      all.forEachRemaining(user -> {
        long events = user.value.events(end);
        if (events > 0) {
          best.offer(new Score(end, user.key, events));
        }
        long next = user.value.nextEnd(end);
        if (next == Long.MAX_VALUE) {
          gone.add(user.key);
        }
        nextEnd = Math.min(nextEnd, next);
      });
    }
    gone.forEach(user -> store.put(user, null)); // delete would read the old value
    best.scores().forEach(score -> send(new Shuffle.Data<>(score)));
  }

  private void send(Shuffle.Message<Score> message) {
    context().forward(new Record<>(Shuffle.NO_KEY, message, context().currentSystemTimeMs()));
  }
}
