package peers.streams;

import java.util.ArrayList;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import peers.Result;
import peers.TopUsers;
import peers.TopUsers.Score;

/** Ranks the partitions' best users, and forwards a window's results once every partition has closed it. */
final class RankProcessor extends ContextualProcessor<byte[], Shuffle.Message<Score>, byte[], byte[]> {
  static final String STORE = "ranks";

  private final Shuffle.Progress progress;
  /** By the window's end. */
  private KeyValueStore<Long, TopUsers> store;

  RankProcessor(int sources) {
    progress = new Shuffle.Progress(sources);
  }

  @Override
  public void init(ProcessorContext<byte[], byte[]> context) {
    super.init(context);
    store = context.getStateStore(STORE);
  }

  @Override
  public void process(Record<byte[], Shuffle.Message<Score>> record) {
    if (record.value() instanceof Shuffle.Data<Score> data) {
      add(data.value());
    } else {
      close(progress.advance((Shuffle.Watermark<Score>) record.value()));
    }
  }

  private void add(Score score) {
    TopUsers top = store.get(score.end());
    if (top == null) {
      top = new TopUsers();
    }
    if (top.offer(score)) {
      store.put(score.end(), top);
    }
  }

  private void close(long watermark) {
    var ends = new ArrayList<Long>();
    try (var closed = store.range(0L, Math.max(0, watermark))) {
      closed.forEachRemaining(window -> ends.add(window.key));
    }
    for (Long end : ends) {
      for (Result result : store.delete(end).results()) {
        context().forward(new Record<>(result.key(), result.value(), context().currentSystemTimeMs()));
      }
    }
  }
}
