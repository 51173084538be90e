package bench;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.Map;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.generated.ClusterSummary;
import org.apache.storm.generated.KillOptions;
import org.apache.storm.shade.net.minidev.json.JSONValue;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.utils.NimbusClient;
import org.apache.storm.utils.Utils;

/** Storm's client, kept running. It reads a JSON request from each line, and answers "ok" or what went wrong. */
public final class Submitter {
    private static final long READY_LIMIT_MS = 90_000;
    private static final Map<String, Object> CLUSTER = Utils.readStormConfig();

    @SuppressWarnings("unchecked")
    public static void main(String[] args) throws IOException {
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = requests.readLine()) != null; ) {
            Map<String, Object> request = (Map<String, Object>) JSONValue.parse(line);
            try {
                switch ((String) request.get("command")) {
                    case "ready" -> awaitEmptyCluster();
                    case "submit" -> submit(request);
                    case "kill" -> kill((String) request.get("name"));
                    default -> throw new IllegalArgumentException("no such command");
                }
                System.out.println("ok");
            } catch (Exception error) {
                System.out.println(error.toString().replace('\n', ' '));
            }
        }
    }

    private static void awaitEmptyCluster() throws Exception {
        long deadline = System.currentTimeMillis() + READY_LIMIT_MS;
        Exception obstacle;
        do {
            try (NimbusClient nimbus = connect()) {
                ClusterSummary cluster = nimbus.getClient().getClusterInfo();
                if (cluster.get_supervisors_size() == 1 && cluster.get_topologies_size() == 0) return;
                obstacle = new IllegalStateException("the cluster has no supervisor, or still has a topology");
            } catch (RuntimeException notUpYet) {
                obstacle = notUpYet;
            }
            Thread.sleep(200);
        } while (System.currentTimeMillis() < deadline);
        throw obstacle;
    }

    @SuppressWarnings("unchecked")
    private static void submit(Map<String, Object> request) throws Exception {
        Map<String, String> args = (Map<String, String>) request.get("args");
        Config conf = new Config();
        conf.putAll((Map<String, Object>) request.get("settings"));
        conf.setNumWorkers((Integer) request.get("workers"));
        Payloads.CLASSES.forEach(conf::registerSerialization);
        TopologyBuilder builder = new TopologyBuilder();
        switch ((String) request.get("topology")) {
            case "words" -> Words.build(builder, args);
            case "numbers" -> Numbers.build(builder, args);
            case "constant" -> Constant.build(builder, args, true);
            case "constant-unacked" -> {
                Constant.build(builder, args, false);
                conf.setNumAckers(0);
            }
            default -> throw new IllegalArgumentException("no such topology");
        }
        StormSubmitter.submitTopology((String) request.get("name"), conf, builder.createTopology());
    }

    private static void kill(String name) throws Exception {
        KillOptions atOnce = new KillOptions();
        atOnce.set_wait_secs(0);
        try (NimbusClient nimbus = connect()) {
            nimbus.getClient().killTopologyWithOpts(name, atOnce);
        }
    }

    private static NimbusClient connect() {
        return NimbusClient.Builder.withConf(CLUSTER).build();
    }
}
