package peers;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.io.Serializable;

/** The binary form of a type, in state and between tasks. */
public record Codec<T>(Writer<T> writer, Reader<T> reader) implements Serializable {
  public interface Writer<T> extends Serializable {
    void write(T value, DataOutput out) throws IOException;
  }

  public interface Reader<T> extends Serializable {
    T read(DataInput in) throws IOException;
  }

  public static final Codec<String> TEXT = new Codec<>(Codec::writeText, Codec::readText);
  public static final Codec<Long> NUMBER = new Codec<>(Codec::writeNumber, Codec::readNumber);

  public void write(T value, DataOutput out) throws IOException {
    writer.write(value, out);
  }

  public T read(DataInput in) throws IOException {
    return reader.read(in);
  }

  /** Writes seven bits to a byte, so that small numbers are short. */
  public static void writeNumber(long value, DataOutput out) throws IOException {
    for (; (value & ~0x7fL) != 0; value >>>= 7) {
      out.writeByte((int) value | 0x80);
    }
    out.writeByte((int) value);
  }

  public static long readNumber(DataInput in) throws IOException {
    long value = 0;
    for (int shift = 0; ; shift += 7) {
      byte next = in.readByte();
      value |= (next & 0x7fL) << shift;
      if (next >= 0) {
        return value;
      }
    }
  }

  public static void writeText(String value, DataOutput out) throws IOException {
    byte[] bytes = value.getBytes(UTF_8);
    writeNumber(bytes.length, out);
    out.write(bytes);
  }

  public static String readText(DataInput in) throws IOException {
    byte[] bytes = new byte[(int) readNumber(in)];
    in.readFully(bytes);
    return new String(bytes, UTF_8);
  }
}
