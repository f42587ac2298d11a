package peers;

import java.nio.file.Path;

/** An engine, ready to run any number of jobs, one after another. */
public interface Peer {
  /** The group begins every name that the job makes on the broker. Its local files go in dir. */
  record Run(Workload workload, long commitMs, String input, String output, String group, Path dir) {}

  String versions() throws Exception;

  /** Starts a job, which ends when the result is closed. */
  AutoCloseable start(Run run) throws Exception;
}
