package peers;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParseException;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;

/** Steps for reading a record's members in one pass. */
final class Json {
  static final JsonFactory FACTORY = JsonFactory.builder().disable(JsonFactory.Feature.CHARSET_DETECTION).build();
  static final long NO_TIME = Long.MIN_VALUE;

  private Json() {}

  static JsonParser openObject(byte[] value) throws IOException {
    JsonParser json = FACTORY.createParser(value);
    if (json.nextToken() != JsonToken.START_OBJECT) {
      throw new JsonParseException(json, "not an object");
    }
    return json;
  }

  static long nextNumber(JsonParser json) throws IOException {
    json.nextToken();
    return json.getLongValue();
  }

  static long nextTime(JsonParser json) throws IOException {
    if (json.nextToken() != JsonToken.VALUE_STRING) {
      throw new JsonParseException(json, "not a time");
    }
    return Rfc3339.parse(json.getTextCharacters(), json.getTextOffset(), json.getTextLength());
  }

  /** Checks the next value's syntax, and decodes none of it. */
  static void skipValue(JsonParser json) throws IOException {
    json.nextToken();
    json.skipChildren();
  }

  static void finish(JsonParser json, Object key, long time) throws IOException {
    if (key == null || time == NO_TIME) {
      throw new JsonParseException(json, "no key or no time");
    }
    if (json.nextToken() != null) {
      throw new JsonParseException(json, "text after the object");
    }
  }
}
