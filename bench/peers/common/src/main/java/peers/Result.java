package peers;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonGenerator;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;

/** A record for the output topic. */
public record Result(byte[] key, byte[] value) {
  interface Members {
    void write(JsonGenerator json) throws IOException;
  }

  static Result of(String key, long start, long end, Members members) {
    var value = new ByteArrayOutputStream(256);
    try (JsonGenerator json = Json.FACTORY.createGenerator(value)) {
      json.writeStartObject();
      members.write(json);
      json.writeObjectFieldStart("window");
      json.writeStringField("start", Rfc3339.format(start));
      json.writeStringField("end", Rfc3339.format(end));
      json.writeEndObject();
      json.writeEndObject();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return new Result(key.getBytes(UTF_8), value.toByteArray());
  }
}
