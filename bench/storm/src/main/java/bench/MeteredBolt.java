package bench;

import java.util.Map;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;

abstract class MeteredBolt extends NudgedBolt {
    protected transient Meter meter;
    private final String folder;

    MeteredBolt(String folder, String... fields) {
        super(fields);
        this.folder = folder;
    }

    /** Asked once, on the meter's thread, when all has been processed. */
    protected Map<String, Object> totals() {
        return Map.of();
    }

    @Override
    public void prepare(Map<String, Object> conf, TopologyContext context, OutputCollector out) {
        super.prepare(conf, context, out);
        meter = new Meter(context, folder, this::totals);
    }
}
