package bench;

import java.util.Map;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Values;

/** A spout that replays what fails. Each tuple is its own message id, which spares it a map of those pending. */
abstract class MeteredSpout extends BaseRichSpout {
    protected transient Meter meter;
    protected transient SpoutOutputCollector out;
    private final String folder;
    private final String[] fields;

    MeteredSpout(String folder, String... fields) {
        this.folder = folder;
        this.fields = fields;
    }

    @Override
    public void open(Map<String, Object> conf, TopologyContext context, SpoutOutputCollector out) {
        this.out = out;
        meter = new Meter(context, folder);
    }

    protected void emit(Values tuple) {
        out.emit(tuple, tuple);
        meter.tick();
    }

    /** In place of an emit, once told to stop. */
    protected void rest() {
        meter.stopped = true;
        if (!meter.orders.report()) out.emit(NudgedBolt.NUDGES, new Values());
    }

    @Override
    public void fail(Object tuple) {
        out.emit((Values) tuple, tuple);
    }

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {
        declarer.declare(new Fields(fields));
        declarer.declareStream(NudgedBolt.NUDGES, new Fields());
    }
}
