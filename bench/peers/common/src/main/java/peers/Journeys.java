package peers;

import static peers.Codec.readNumber;
import static peers.Codec.readText;
import static peers.Codec.writeNumber;
import static peers.Codec.writeText;

import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** First, last, distinct and filtered aggregates for each user's session. */
public final class Journeys implements SessionQuery<String, Journeys.View, Journeys.Journey> {
  record View(String key, long time, String page, boolean purchase, long cents) implements Event<String> {}

  /** A user's events are in one partition, so they come in the order of their offsets, which breaks ties in time. */
  static final class Journey implements Accumulator<View, Journey> {
    long events;
    long purchases;
    long cents;
    long entryTime = Long.MAX_VALUE;
    long exitTime = Long.MIN_VALUE;
    /** Distinct. A session has few, so a list is cheaper than a hash set. */
    final List<String> pages = new ArrayList<>();
    /** Indexes in pages. */
    int entry;
    int exit;

    @Override
    public void add(View view) {
      events++;
      if (view.purchase) {
        purchases++;
        cents += view.cents;
      }
      visit(indexOf(view.page), view.time);
    }

    @Override
    public void merge(Journey other) {
      events += other.events;
      purchases += other.purchases;
      cents += other.cents;
      other.pages.forEach(this::indexOf);
      if (other.events > 0) {
        visit(indexOf(other.pages.get(other.entry)), other.entryTime);
        visit(indexOf(other.pages.get(other.exit)), other.exitTime);
      }
    }

    @Override
    public Journey copy() {
      var copy = new Journey();
      copy.pages.addAll(pages);
      copy.merge(this);
      return copy;
    }

    @Override
    public void writeMembers(JsonGenerator json) throws IOException {
      json.writeNumberField("events", events);
      json.writeStringField("entry", pages.get(entry));
      json.writeStringField("exit", pages.get(exit));
      json.writeNumberField("pages", pages.size());
      json.writeNumberField("purchases", purchases);
      if (purchases == 0) {
        json.writeNullField("cents");
      } else {
        json.writeNumberField("cents", cents);
      }
    }

    /** Adds the page if it is new. */
    private int indexOf(String page) {
      int index = pages.indexOf(page);
      if (index >= 0) {
        return index;
      }
      pages.add(page);
      return pages.size() - 1;
    }

    private void visit(int page, long time) {
      if (time < entryTime) {
        entry = page;
        entryTime = time;
      }
      if (time >= exitTime) {
        exit = page;
        exitTime = time;
      }
    }
  }

  @Override
  public long gapMs() {
    return 30 * 60_000;
  }

  @Override
  public View parse(byte[] value) throws IOException {
    String user = null;
    long time = Json.NO_TIME;
    String page = "";
    boolean purchase = false;
    long cents = 0;
    try (JsonParser json = Json.openObject(value)) {
      for (String name; (name = json.nextFieldName()) != null; ) {
        switch (name) {
          case "user_id" -> user = json.nextTextValue();
          case "ts" -> time = Json.nextTime(json);
          case "page" -> page = json.nextTextValue();
          case "type" -> purchase = "purchase".equals(json.nextTextValue());
          case "cents" -> cents = Json.nextNumber(json);
          default -> Json.skipValue(json);
        }
      }
      Json.finish(json, user, time);
    }
    return new View(user, time, page, purchase, cents);
  }

  @Override
  public Journey newAccumulator() {
    return new Journey();
  }

  @Override
  public Codec<String> keyCodec() {
    return Codec.TEXT;
  }

  @Override
  public Codec<View> eventCodec() {
    return new Codec<>(
        (view, out) -> {
          writeText(view.key, out);
          out.writeLong(view.time);
          writeText(view.page, out);
          out.writeBoolean(view.purchase);
          writeNumber(view.cents, out);
        },
        in -> new View(readText(in), in.readLong(), readText(in), in.readBoolean(), readNumber(in)));
  }

  @Override
  public Codec<Journey> accumulatorCodec() {
    return new Codec<>(
        (journey, out) -> {
          writeNumber(journey.events, out);
          writeNumber(journey.purchases, out);
          writeNumber(journey.cents, out);
          out.writeLong(journey.entryTime);
          out.writeLong(journey.exitTime);
          writeNumber(journey.entry, out);
          writeNumber(journey.exit, out);
          writeNumber(journey.pages.size(), out);
          for (String page : journey.pages) {
            writeText(page, out);
          }
        },
        in -> {
          var journey = new Journey();
          journey.events = readNumber(in);
          journey.purchases = readNumber(in);
          journey.cents = readNumber(in);
          journey.entryTime = in.readLong();
          journey.exitTime = in.readLong();
          journey.entry = (int) readNumber(in);
          journey.exit = (int) readNumber(in);
          for (long n = readNumber(in); n > 0; n--) {
            journey.pages.add(readText(in));
          }
          return journey;
        });
  }

  @Override
  public Result result(String key, long start, long end, Journey accumulator) {
    return Result.of(key, start, end, json -> {
      json.writeStringField("user_id", key);
      accumulator.writeMembers(json);
    });
  }
}
