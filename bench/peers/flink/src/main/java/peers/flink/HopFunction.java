package peers.flink;

import java.io.IOException;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;
import peers.HopCounts;
import peers.TopUsers.Hit;
import peers.TopUsers.Score;

/** Counts for hopping windows, with one value of state for each user and one update for each event. */
final class HopFunction extends KeyedProcessFunction<String, Hit, Score> {
  private transient ValueState<HopCounts> state;

  @Override
  public void open(OpenContext context) {
    var type = new CodecType<>(HopCounts.CODEC, HopCounts::copy);
    state = getRuntimeContext().getState(new ValueStateDescriptor<>("counts", type));
  }

  @Override
  public void processElement(Hit hit, Context context, Collector<Score> out) throws IOException {
    long watermark = context.timerService().currentWatermark();
    if (hit.time() <= watermark) {
      return;
    }
    HopCounts counts = state.value();
    if (counts == null) {
      counts = new HopCounts();
    }
    long end = HopCounts.firstEnd(hit.time());
    if (counts.events(end) == 0) {
      context.timerService().registerEventTimeTimer(end - 1);
    }
    counts.add(hit.time(), watermark);
    state.update(counts);
  }

  @Override
  public void onTimer(long time, OnTimerContext context, Collector<Score> out) throws IOException {
    long end = time + 1;
    HopCounts counts = state.value();
    out.collect(new Score(end, context.getCurrentKey(), counts.events(end)));
    long next = counts.nextEnd(end);
    if (next == Long.MAX_VALUE) {
      state.clear();
    } else {
      context.timerService().registerEventTimeTimer(next - 1);
    }
  }
}
