package peers.flink;

import java.time.Duration;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.functions.FilterFunction;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.functions.windowing.AllWindowFunction;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import peers.Result;
import peers.TopUsers;
import peers.TopUsers.Hit;
import peers.TopUsers.Score;

/** Counts for each user and hopping window, ranked within each subtask and then across them. */
final class TopNJob {
  private static final Duration HOP = Duration.ofMillis(TopUsers.HOP_MS);
  private static final Duration SIZE = Duration.ofMillis(TopUsers.SIZE_MS);
  private static final CodecType<Score> SCORE = CodecType.immutable(TopUsers.SCORE);

  private TopNJob() {}

  static DataStream<Result> results(Topics topics, boolean windowOperator) {
    var tops = new CodecType<>(TopUsers.CODEC, TopUsers::copy);
    WindowFunction<Long, Score, String, TimeWindow> score = (user, window, only, out) ->
        out.collect(new Score(window.getEnd(), user, only.iterator().next()));
    AllWindowFunction<TopUsers, Result, TimeWindow> emit = (window, only, out) ->
        only.iterator().next().results().forEach(out::collect);
    var hits = topics.read(TopUsers::parse, TopUsers.HIT).keyBy(Hit::key, Types.STRING);
    DataStream<Score> scores = windowOperator
        ? hits.window(SlidingEventTimeWindows.of(SIZE, HOP)).aggregate(new Count(), score, Types.LONG, SCORE)
        : hits.process(new HopFunction(), SCORE);
    return scores
        .filter(new Contenders())
        .windowAll(TumblingEventTimeWindows.of(HOP))
        .aggregate(new Rank(), emit, tops, Topics.RESULT)
        .name("rank");
  }

  /** Drops a score once three better ones have passed. To forget them is harmless, so they are not checkpointed. */
  private static final class Contenders implements FilterFunction<Score> {
    private transient TopUsers best;
    private transient long end;

    @Override
    public boolean filter(Score score) {
      if (best == null || score.end() != end) {
        best = new TopUsers();
        end = score.end();
      }
      return best.offer(score);
    }
  }

  private static final class Count implements AggregateFunction<Hit, Long, Long> {
    @Override
    public Long createAccumulator() {
      return 0L;
    }

    @Override
    public Long add(Hit hit, Long count) {
      return count + 1;
    }

    @Override
    public Long merge(Long one, Long other) {
      return one + other;
    }

    @Override
    public Long getResult(Long count) {
      return count;
    }
  }

  private static final class Rank implements AggregateFunction<Score, TopUsers, TopUsers> {
    @Override
    public TopUsers createAccumulator() {
      return new TopUsers();
    }

    @Override
    public TopUsers add(Score score, TopUsers top) {
      top.offer(score);
      return top;
    }

    @Override
    public TopUsers merge(TopUsers one, TopUsers other) {
      other.scores().forEach(one::offer);
      return one;
    }

    @Override
    public TopUsers getResult(TopUsers top) {
      return top;
    }
  }
}
