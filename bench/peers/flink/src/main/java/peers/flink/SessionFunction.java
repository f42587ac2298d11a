package peers.flink;

import java.io.IOException;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;
import peers.Accumulator;
import peers.Event;
import peers.OpenSessions;
import peers.Result;
import peers.SessionQuery;

/** Sessions with one value of state for each key, and a timer that is moved only when it fires. */
final class SessionFunction<K, E extends Event<K>, A extends Accumulator<E, A>>
    extends KeyedProcessFunction<K, E, Result> {
  private final SessionQuery<K, E, A> query;
  private transient ValueState<OpenSessions<E, A>> state;

  SessionFunction(SessionQuery<K, E, A> query) {
    this.query = query;
  }

  @Override
  public void open(OpenContext context) {
    var type = new CodecType<OpenSessions<E, A>>(OpenSessions.codec(query.accumulatorCodec()), OpenSessions::copy);
    state = getRuntimeContext().getState(new ValueStateDescriptor<>("sessions", type));
  }

  @Override
  public void processElement(E event, Context context, Collector<Result> out) throws IOException {
    if (event.time() <= context.timerService().currentWatermark()) {
      return;
    }
    var before = state.value();
    var after = OpenSessions.add(before, event, query);
    state.update(after);
    if (after != before) {
      context.timerService().registerEventTimeTimer(after.end());
    }
  }

  @Override
  public void onTimer(long time, OnTimerContext context, Collector<Result> out) throws IOException {
    var before = state.value();
    if (before == null) {
      return;
    }
    var after = before.close(context.timerService().currentWatermark(), context.getCurrentKey(), query, out::collect);
    if (after != before) {
      state.update(after);
    }
    if (after != null) {
      context.timerService().registerEventTimeTimer(after.end());
    }
  }
}
