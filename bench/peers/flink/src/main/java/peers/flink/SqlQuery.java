package peers.flink;

import peers.BidCounts;
import peers.Journeys;
import peers.Workload;

/**
 * A workload in Flink SQL: the columns of the tables events and results, and the query between them. The table events
 * has only the members that the query needs, so the JSON format skips the others.
 */
record SqlQuery(String eventColumns, String timeColumn, String resultColumns, String keyColumn, String select) {
  private static final String WINDOW =
      "ROW(CAST(window_start AS TIMESTAMP_LTZ(3)), CAST(window_end AS TIMESTAMP_LTZ(3)))";

  private static final SqlQuery CLICK_TOTALS = new SqlQuery(
      "user_id STRING, cents BIGINT",
      "ts",
      "user_id STRING, events BIGINT, cents BIGINT",
      "user_id",
      """
      SELECT user_id, COUNT(*), SUM(cents), %s
      FROM SESSION(TABLE events PARTITION BY user_id, DESCRIPTOR(ts), INTERVAL '30' MINUTE)
      GROUP BY user_id, window_start, window_end
      """.formatted(WINDOW));

  /**
   * FIRST_VALUE and LAST_VALUE go by arrival, and cannot merge sessions. So each page follows 35 characters that sort
   * by time and then by offset, and the least and the greatest of those texts are the first and the last page.
   */
  private static final SqlQuery JOURNEYS = new SqlQuery(
      "user_id STRING, page STRING, `type` STRING, cents BIGINT, `offset` BIGINT METADATA VIRTUAL",
      "ts",
      "user_id STRING, events BIGINT, entry STRING, `exit` STRING, pages BIGINT, purchases BIGINT, cents BIGINT",
      "user_id",
      """
      SELECT user_id, COUNT(*), SUBSTRING(MIN(%1$s) FROM 36), SUBSTRING(MAX(%1$s) FROM 36), COUNT(DISTINCT page),
        COUNT(*) FILTER (WHERE `type` = 'purchase'), SUM(cents) FILTER (WHERE `type` = 'purchase'), %2$s
      FROM SESSION(TABLE events PARTITION BY user_id, DESCRIPTOR(ts), INTERVAL '30' MINUTE)
      GROUP BY user_id, window_start, window_end
      """.formatted("CONCAT(CAST(ts AS STRING), CAST(100000000000 + `offset` AS STRING), page)", WINDOW));

  private static final SqlQuery BID_COUNTS = new SqlQuery(
      "bidder BIGINT",
      "`dateTime`",
      "bidder BIGINT, bids BIGINT",
      "bidder",
      """
      SELECT bidder, COUNT(*), %s
      FROM SESSION(TABLE events PARTITION BY bidder, DESCRIPTOR(`dateTime`), INTERVAL '10' SECOND)
      GROUP BY bidder, window_start, window_end
      """.formatted(WINDOW));

  private static final SqlQuery TOP_USERS = new SqlQuery(
      "user_id STRING",
      "ts",
      "user_id STRING, events BIGINT, place BIGINT",
      "user_id",
      """
      SELECT user_id, hits, place, %s
      FROM (
        SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY hits DESC, user_id) AS place
        FROM (
          SELECT user_id, window_start, window_end, COUNT(*) AS hits
          FROM HOP(TABLE events, DESCRIPTOR(ts), INTERVAL '1' MINUTE, INTERVAL '5' MINUTE)
          GROUP BY user_id, window_start, window_end))
      WHERE place <= 3
      """.formatted(WINDOW));

  static SqlQuery of(Workload workload) {
    if (!(workload instanceof Workload.Sessions sessions)) {
      return TOP_USERS;
    }
    if (sessions.query() instanceof Journeys) {
      return JOURNEYS;
    }
    return sessions.query() instanceof BidCounts ? BID_COUNTS : CLICK_TOTALS;
  }
}
