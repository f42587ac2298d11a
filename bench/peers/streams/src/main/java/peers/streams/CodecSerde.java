package peers.streams;

import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.Arrays;
import org.apache.kafka.common.errors.SerializationException;
import org.apache.kafka.common.serialization.Deserializer;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serializer;
import peers.Codec;

/** A codec as a serde, with buffers that each thread reuses. */
record CodecSerde<T>(Codec<T> codec) implements Serde<T> {
  private static final ThreadLocal<Output> OUTPUT = ThreadLocal.withInitial(Output::new);
  private static final ThreadLocal<Input> INPUT = ThreadLocal.withInitial(Input::new);

  @Override
  public Serializer<T> serializer() {
    return (topic, value) -> value == null ? null : OUTPUT.get().encode(codec, value);
  }

  @Override
  public Deserializer<T> deserializer() {
    return (topic, bytes) -> bytes == null ? null : INPUT.get().decode(codec, bytes);
  }

  /** Unlike the JDK's streams over arrays, these two take no lock. */
  private static final class Output extends OutputStream {
    private final DataOutputStream data = new DataOutputStream(this);
    private byte[] bytes = new byte[256];
    private int size;

    <T> byte[] encode(Codec<T> codec, T value) {
      size = 0;
      try {
        codec.write(value, data);
      } catch (IOException e) {
        throw new SerializationException(e);
      }
      return Arrays.copyOf(bytes, size);
    }

    @Override
    public void write(int next) {
      if (size == bytes.length) {
        bytes = Arrays.copyOf(bytes, 2 * size);
      }
      bytes[size++] = (byte) next;
    }
  }

  private static final class Input extends InputStream {
    private final DataInputStream data = new DataInputStream(this);
    private byte[] bytes;
    private int at;

    <T> T decode(Codec<T> codec, byte[] encoded) {
      bytes = encoded;
      at = 0;
      try {
        return codec.read(data);
      } catch (IOException e) {
        throw new SerializationException(e);
      }
    }

    @Override
    public int read() {
      return at < bytes.length ? bytes[at++] & 0xff : -1;
    }
  }
}
