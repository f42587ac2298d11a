package peers;

import java.time.LocalDate;
import java.time.OffsetDateTime;

/** Times as text. The usual layout bypasses DateTimeFormatter, which is slow. */
final class Rfc3339 {
  private static final String LAYOUT = "0000-00-00T00:00:00.000Z";
  private static final long DAY_MS = 86_400_000;

  private Rfc3339() {}

  static long parse(char[] text, int at, int length) {
    if (length == LAYOUT.length() && fitsLayout(text, at)) {
      int hour = number(text, at + 11, 2);
      int minute = number(text, at + 14, 2);
      int second = number(text, at + 17, 2);
      if (hour < 24 && minute < 60 && second < 60) {
        var date = LocalDate.of(number(text, at, 4), number(text, at + 5, 2), number(text, at + 8, 2));
        return date.toEpochDay() * DAY_MS + ((hour * 60 + minute) * 60 + second) * 1000L + number(text, at + 20, 3);
      }
    }
    return OffsetDateTime.parse(new String(text, at, length)).toInstant().toEpochMilli();
  }

  static String format(long time) {
    var date = LocalDate.ofEpochDay(Math.floorDiv(time, DAY_MS));
    int ms = (int) Math.floorMod(time, DAY_MS);
    char[] text = LAYOUT.toCharArray();
    put(text, 3, date.getYear());
    put(text, 6, date.getMonthValue());
    put(text, 9, date.getDayOfMonth());
    put(text, 12, ms / 3_600_000);
    put(text, 15, ms / 60_000 % 60);
    put(text, 18, ms / 1000 % 60);
    put(text, 22, ms % 1000);
    return new String(text);
  }

  private static boolean fitsLayout(char[] text, int at) {
    for (int i = 0; i < LAYOUT.length(); i++) {
      char want = LAYOUT.charAt(i);
      char got = text[at + i];
      if (want == '0' ? got < '0' || got > '9' : got != want) {
        return false;
      }
    }
    return true;
  }

  private static int number(char[] text, int at, int digits) {
    int value = 0;
    for (int i = 0; i < digits; i++) {
      value = value * 10 + text[at + i] - '0';
    }
    return value;
  }

  private static void put(char[] text, int lastDigit, int value) {
    for (int i = lastDigit; value > 0; i--, value /= 10) {
      text[i] = (char) ('0' + value % 10);
    }
  }
}
