package peers;

import static peers.Codec.readNumber;
import static peers.Codec.readText;
import static peers.Codec.writeNumber;
import static peers.Codec.writeText;

import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** The three users with the most events in one hopping window. */
public final class TopUsers {
  public static final long HOP_MS = 60_000;
  public static final long SIZE_MS = 5 * HOP_MS;
  private static final int PLACES = 3;

  public record Hit(String key, long time) implements Event<String> {}

  /** One user's events in the window that ends at end. */
  public record Score(long end, String user, long events) {
    boolean beats(Score other) {
      return events != other.events ? events > other.events : user.compareTo(other.user) < 0;
    }
  }

  public static final Codec<Hit> HIT = new Codec<>(
      (hit, out) -> {
        writeText(hit.key, out);
        out.writeLong(hit.time);
      },
      in -> new Hit(readText(in), in.readLong()));

  public static final Codec<Score> SCORE = new Codec<>(
      (score, out) -> {
        out.writeLong(score.end);
        writeText(score.user, out);
        writeNumber(score.events, out);
      },
      in -> new Score(in.readLong(), readText(in), readNumber(in)));

  public static final Codec<TopUsers> CODEC = new Codec<>(
      (top, out) -> {
        writeNumber(top.scores.size(), out);
        for (Score score : top.scores) {
          SCORE.write(score, out);
        }
      },
      in -> {
        var top = new TopUsers();
        for (long n = readNumber(in); n > 0; n--) {
          top.scores.add(SCORE.read(in));
        }
        return top;
      });

  private final List<Score> scores = new ArrayList<>(PLACES + 1);

  public static Hit parse(byte[] value) throws IOException {
    String user = null;
    long time = Json.NO_TIME;
    try (JsonParser json = Json.openObject(value)) {
      for (String name; (name = json.nextFieldName()) != null; ) {
        switch (name) {
          case "user_id" -> user = json.nextTextValue();
          case "ts" -> time = Json.nextTime(json);
          default -> Json.skipValue(json);
        }
      }
      Json.finish(json, user, time);
    }
    return new Hit(user, time);
  }

  /** Reports whether the score took a place. */
  public boolean offer(Score score) {
    int place = scores.size();
    while (place > 0 && score.beats(scores.get(place - 1))) {
      place--;
    }
    if (place == PLACES) {
      return false;
    }
    scores.add(place, score);
    if (scores.size() > PLACES) {
      scores.remove(PLACES);
    }
    return true;
  }

  /** The best first. */
  public List<Score> scores() {
    return scores;
  }

  public TopUsers copy() {
    var copy = new TopUsers();
    copy.scores.addAll(scores);
    return copy;
  }

  public List<Result> results() {
    var results = new ArrayList<Result>();
    for (Score score : scores) {
      int place = results.size() + 1;
      results.add(Result.of(score.user, score.end - SIZE_MS, score.end, json -> {
        json.writeStringField("user_id", score.user);
        json.writeNumberField("events", score.events);
        json.writeNumberField("place", place);
      }));
    }
    return results;
  }
}
