package peers;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.concurrent.atomic.AtomicBoolean;

/** The dialogue with the harness, on standard input and output. */
public final class Console {
  public interface Engine {
    Peer open(Options options) throws Exception;
  }

  private static final AtomicBoolean awaitingRecord = new AtomicBoolean();

  private Console() {}

  /** Obeys the harness until standard input ends, then exits. */
  public static void serve(String[] args, Engine engine) {
    try {
      var options = Options.parse(args);
      Peer peer = engine.open(options);
      System.out.println("ready " + peer.versions() + ", Java " + System.getProperty("java.version"));
      var commands = new BufferedReader(new InputStreamReader(System.in));
      for (String line; (line = commands.readLine()) != null; ) {
        String[] words = line.split(" ");
        if (words.length != 6 || !words[0].equals("start")) {
          throw new IllegalArgumentException("expected start JOB COMMIT_MS INPUT OUTPUT GROUP, not " + line);
        }
        Path dir = Files.createDirectories(options.dir().resolve(words[5]));
        var run = new Peer.Run(Workload.named(words[1]), Long.parseLong(words[2]), words[3], words[4], words[5], dir);
        awaitingRecord.set(true);
        try (AutoCloseable job = peer.start(run)) {
          line = commands.readLine();
          if (line != null && !line.equals("stop")) {
            throw new IllegalArgumentException("expected stop, not " + line);
          }
        }
        delete(dir);
        System.gc(); // The next job does not pay for this one's garbage.
        System.out.println("stopped");
      }
      System.exit(0);
    } catch (Throwable e) {
      fail(e);
    }
  }

  /** A job calls this for every record, or every batch of records, that it is handed. */
  public static void reading() {
    if (awaitingRecord.get() && awaitingRecord.getAndSet(false)) {
      System.out.println("reading");
    }
  }

  public static void fail(Throwable cause) {
    cause.printStackTrace();
    Runtime.getRuntime().halt(1);
  }

  private static void delete(Path dir) throws IOException {
    try (var paths = Files.walk(dir)) {
      for (Path path : paths.sorted(Comparator.reverseOrder()).toList()) {
        Files.deleteIfExists(path);
      }
    } catch (UncheckedIOException e) {
      if (!(e.getCause() instanceof NoSuchFileException)) {
        throw e;
      }
      delete(dir); // Flink was still deleting its checkpoints.
    }
  }
}
