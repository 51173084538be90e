package bench;

import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;
import org.apache.storm.shade.net.minidev.json.JSONValue;
import org.apache.storm.task.TopologyContext;

/** The twin of topologies/meter.ts, for one task. A tuple costs it an increment; a thread does the rest. */
final class Meter {
    record Orders(double rate, double from, double to, boolean stop, boolean report) {}

    private static final int SAMPLE_MS = 50;

    volatile Orders orders;
    volatile boolean stopped;
    /** Published by the next tick. */
    double newest;

    private final AtomicLong count = new AtomicLong();
    private final Path folder;
    private final String name;
    private final Supplier<Map<String, Object>> totals;
    private double first;
    private boolean reported;

    Meter(TopologyContext context, String folder) {
        this(context, folder, Map::of);
    }

    Meter(TopologyContext context, String folder, Supplier<Map<String, Object>> totals) {
        this.folder = Path.of(folder);
        this.totals = totals;
        name = context.getThisComponentId() + "." + ProcessHandle.current().pid() + "." + context.getThisTaskId();
        orders = readOrders();
        Thread sampler = new Thread(this::keepSampling, "meter");
        sampler.setDaemon(true);
        sampler.start();
    }

    static double now() {
        return System.nanoTime() / 1e6;
    }

    long count() {
        return count.getPlain();
    }

    void tick() {
        long before = count.getPlain();
        if (before == 0) first = now();
        count.setRelease(before + 1);
    }

    private void keepSampling() {
        try (OutputStream log = Files.newOutputStream(folder.resolve(name + ".samples"))) {
            while (true) {
                Thread.sleep(SAMPLE_MS);
                boolean isFinal = stopped;
                long counted = count.get();
                Map<String, Object> sample =
                    Map.of("at", now(), "count", counted, "first", first, "newest", newest, "stopped", isFinal);
                log.write((JSONValue.toJSONString(sample) + "\n").getBytes());
                orders = readOrders();
                if (orders.report && !reported) report();
            }
        } catch (IOException | InterruptedException error) {
            throw new IllegalStateException(error);
        }
    }

    private void report() throws IOException {
        reported = true;
        Path partial = folder.resolve(name + ".partial");
        Files.writeString(partial, JSONValue.toJSONString(List.of(totals.get())));
        Files.move(partial, folder.resolve(name + ".totals"));
    }

    private Orders readOrders() {
        try {
            Map<?, ?> json = (Map<?, ?>) JSONValue.parse(Files.readString(folder.resolve("orders.json")));
            return new Orders(
                ((Number) json.get("rate")).doubleValue(),
                ((Number) json.get("from")).doubleValue(),
                ((Number) json.get("to")).doubleValue(),
                (Boolean) json.get("stop"),
                (Boolean) json.get("report"));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }
}
