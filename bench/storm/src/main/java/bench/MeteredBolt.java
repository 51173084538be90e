package bench;

import java.util.Map;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseRichBolt;
import org.apache.storm.tuple.Fields;

abstract class MeteredBolt extends BaseRichBolt {
    protected transient Meter meter;
    protected transient OutputCollector out;
    private final String folder;
    private final String[] fields;

    MeteredBolt(String folder, String... fields) {
        this.folder = folder;
        this.fields = fields;
    }

    /** Asked once, on the meter's thread, when all has been processed. */
    protected Map<String, Object> totals() {
        return Map.of();
    }

    @Override
    public void prepare(Map<String, Object> conf, TopologyContext context, OutputCollector out) {
        this.out = out;
        meter = new Meter(context, folder, this::totals);
    }

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {
        if (fields.length > 0) declarer.declare(new Fields(fields));
    }
}
