package peers;

/** A query and the shape of its input. */
public sealed interface Workload {
  /** If keyed, all of a key's events are in one partition. */
  record Sessions(SessionQuery<?, ?, ?> query, boolean keyed) implements Workload {}

  /** See {@link TopUsers}. The input is keyed. */
  record TopN() implements Workload {}

  static Workload named(String name) {
    return switch (name) {
      case "direct" -> new Sessions(new ClickTotals(), true);
      case "shuffled" -> new Sessions(new ClickTotals(), false);
      case "rich" -> new Sessions(new Journeys(), true);
      case "nexmark" -> new Sessions(new BidCounts(), false);
      case "topn" -> new TopN();
      default -> throw new IllegalArgumentException("unknown job " + name);
    };
  }
}
