package peers;

import static peers.Codec.readNumber;
import static peers.Codec.writeNumber;

import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;

/** Nexmark's query 11: the bids in each bidder's session. */
public final class BidCounts implements SessionQuery<Long, BidCounts.Bid, BidCounts.Count> {
  record Bid(Long key, long time) implements Event<Long> {}

  static final class Count implements Accumulator<Bid, Count> {
    long bids;

    @Override
    public void add(Bid bid) {
      bids++;
    }

    @Override
    public void merge(Count other) {
      bids += other.bids;
    }

    @Override
    public Count copy() {
      var copy = new Count();
      copy.merge(this);
      return copy;
    }

    @Override
    public void writeMembers(JsonGenerator json) throws IOException {
      json.writeNumberField("bids", bids);
    }
  }

  @Override
  public long gapMs() {
    return 10_000;
  }

  @Override
  public Bid parse(byte[] value) throws IOException {
    Long bidder = null;
    long time = Json.NO_TIME;
    try (JsonParser json = Json.openObject(value)) {
      for (String name; (name = json.nextFieldName()) != null; ) {
        switch (name) {
          case "bidder" -> bidder = Json.nextNumber(json);
          case "dateTime" -> time = Json.nextTime(json);
          default -> Json.skipValue(json);
        }
      }
      Json.finish(json, bidder, time);
    }
    return new Bid(bidder, time);
  }

  @Override
  public Count newAccumulator() {
    return new Count();
  }

  @Override
  public Codec<Long> keyCodec() {
    return Codec.NUMBER;
  }

  @Override
  public Codec<Bid> eventCodec() {
    return new Codec<>(
        (bid, out) -> {
          writeNumber(bid.key, out);
          out.writeLong(bid.time);
        },
        in -> new Bid(readNumber(in), in.readLong()));
  }

  @Override
  public Codec<Count> accumulatorCodec() {
    return new Codec<>(
        (count, out) -> writeNumber(count.bids, out),
        in -> {
          var count = new Count();
          count.bids = readNumber(in);
          return count;
        });
  }

  @Override
  public Result result(Long key, long start, long end, Count accumulator) {
    return Result.of(key.toString(), start, end, json -> {
      json.writeNumberField("bidder", key);
      accumulator.writeMembers(json);
    });
  }
}
