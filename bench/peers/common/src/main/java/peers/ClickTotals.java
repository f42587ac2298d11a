package peers;

import static peers.Codec.readNumber;
import static peers.Codec.readText;
import static peers.Codec.writeNumber;
import static peers.Codec.writeText;

import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;

/** A count and a sum for each user's session. */
public final class ClickTotals implements SessionQuery<String, ClickTotals.Click, ClickTotals.Totals> {
  public record Click(String key, long time, long cents) implements Event<String> {}

  public static final class Totals implements Accumulator<Click, Totals> {
    long events;
    long cents;

    @Override
    public void add(Click click) {
      events++;
      cents += click.cents;
    }

    @Override
    public void merge(Totals other) {
      events += other.events;
      cents += other.cents;
    }

    @Override
    public Totals copy() {
      var copy = new Totals();
      copy.merge(this);
      return copy;
    }

    @Override
    public void writeMembers(JsonGenerator json) throws IOException {
      json.writeNumberField("events", events);
      json.writeNumberField("cents", cents);
    }
  }

  @Override
  public long gapMs() {
    return 30 * 60_000;
  }

  @Override
  public Click parse(byte[] value) throws IOException {
    String user = null;
    long time = Json.NO_TIME;
    long cents = 0;
    try (JsonParser json = Json.openObject(value)) {
      for (String name; (name = json.nextFieldName()) != null; ) {
        switch (name) {
          case "user_id" -> user = json.nextTextValue();
          case "ts" -> time = Json.nextTime(json);
          case "cents" -> cents = Json.nextNumber(json);
          default -> Json.skipValue(json);
        }
      }
      Json.finish(json, user, time);
    }
    return new Click(user, time, cents);
  }

  @Override
  public Totals newAccumulator() {
    return new Totals();
  }

  @Override
  public Codec<String> keyCodec() {
    return Codec.TEXT;
  }

  @Override
  public Codec<Click> eventCodec() {
    return new Codec<>(
        (click, out) -> {
          writeText(click.key, out);
          out.writeLong(click.time);
          writeNumber(click.cents, out);
        },
        in -> new Click(readText(in), in.readLong(), readNumber(in)));
  }

  @Override
  public Codec<Totals> accumulatorCodec() {
    return new Codec<>(
        (totals, out) -> {
          writeNumber(totals.events, out);
          writeNumber(totals.cents, out);
        },
        in -> {
          var totals = new Totals();
          totals.events = readNumber(in);
          totals.cents = readNumber(in);
          return totals;
        });
  }

  @Override
  public Result result(String key, long start, long end, Totals accumulator) {
    return Result.of(key, start, end, json -> {
      json.writeStringField("user_id", key);
      accumulator.writeMembers(json);
    });
  }
}
