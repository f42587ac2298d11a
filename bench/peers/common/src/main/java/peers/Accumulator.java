package peers;

import com.fasterxml.jackson.core.JsonGenerator;
import java.io.IOException;

/** The running aggregates of one session, updated in place. */
public interface Accumulator<E, A> {
  void add(E event);

  void merge(A other);

  A copy();

  /** Writes the aggregates as members of a result. */
  void writeMembers(JsonGenerator json) throws IOException;
}
