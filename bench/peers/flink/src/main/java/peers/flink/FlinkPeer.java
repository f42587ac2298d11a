package peers.flink;

import java.util.HashMap;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.runtime.util.EnvironmentInformation;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import peers.Console;
import peers.Options;
import peers.Peer;
import peers.Workload;

/** Runs jobs on one Flink cluster inside this process. */
public final class FlinkPeer implements Peer {
  /** What keeps the windows: the window operator, a process function, or the operators that SQL plans. */
  private enum Form { WINDOWS, PROCESS, SQL }

  private static final Form FORM = Form.valueOf(System.getProperty("peers.flink.form"));

  private final Options options;
  private final MiniCluster cluster;

  public static void main(String[] args) {
    Console.serve(args, FlinkPeer::new);
  }

  private FlinkPeer(Options options) throws Exception {
    this.options = options;
    cluster = new MiniCluster(new MiniClusterConfiguration.Builder()
        .setConfiguration(clusterSettings())
        .setNumSlotsPerTaskManager(Options.THREADS)
        .build());
    cluster.start();
  }

  @Override
  public String versions() {
    return "Flink " + EnvironmentInformation.getVersion()
        + ", connector " + KafkaSource.class.getPackage().getImplementationVersion();
  }

  @Override
  public AutoCloseable start(Run run) throws Exception {
    var env = new StreamExecutionEnvironment(jobSettings(run));
    if (FORM == Form.SQL) {
      SqlJob.attach(env, options, run);
    } else {
      var topics = new Topics(env, options, run);
      topics.write(run.workload() instanceof Workload.Sessions sessions
          ? SessionJob.results(topics, sessions.query(), FORM == Form.WINDOWS)
          : TopNJob.results(topics, FORM == Form.WINDOWS));
    }

    JobGraph job = env.getStreamGraph().getJobGraph();
    cluster.submitJob(job).get();
    var ended = cluster.requestJobResult(job.getJobID())
        .thenAccept(result -> result.getSerializedThrowable().ifPresent(Console::fail));
    return () -> {
      cluster.cancelJob(job.getJobID()).get();
      ended.get();
    };
  }

  private Configuration clusterSettings() {
    return Configuration.fromMap(Map.of(
        "io.tmp.dirs", options.dir().toString(),
        "rest.bind-address", "127.0.0.1",
        "rest.bind-port", "0",
        "jobmanager.bind-host", "127.0.0.1",
        "heartbeat.timeout", "1 d", // The harness suspends this process while other engines run.
        "taskmanager.memory.managed.size", Options.ROCKSDB_BYTES + " bytes",
        "taskmanager.memory.network.min", "8 mb",
        "taskmanager.memory.network.max", "8 mb"));
  }

  private Configuration jobSettings(Run run) {
    var settings = new HashMap<String, String>();
    settings.put("parallelism.default", String.valueOf(Options.THREADS));
    settings.put("pipeline.object-reuse", "true");
    settings.put("pipeline.closure-cleaner-level", "NONE");
    settings.put("pipeline.generic-types", "false");
    settings.put("restart-strategy.type", "none");
    settings.put("execution.checkpointing.mode", "EXACTLY_ONCE");
    settings.put("execution.checkpointing.interval", run.commitMs() + " ms");
    settings.put("execution.checkpointing.dir", run.dir().toUri().toString());
    settings.put("execution.checkpointing.write-buffer-size", "262144");
    settings.put("state.backend.type", options.rocksdb() ? "rocksdb" : "hashmap");
    if (options.rocksdb()) {
      settings.put("execution.checkpointing.incremental", "true");
      settings.put("state.backend.rocksdb.timer-service.factory", System.getProperty("peers.flink.timers", "HEAP"));
      settings.put("state.backend.rocksdb.use-bloom-filter", "true");
      settings.put("state.backend.rocksdb.compression.per.level", "NO_COMPRESSION");
    }
    return Configuration.fromMap(settings);
  }
}
