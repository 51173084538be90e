package bench;

import java.util.Map;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseRichBolt;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;

/**
 * With a producer batch size above 1, the thread that takes tuples from another worker never flushes its last,
 * partial batch. So that such settings can still be audited, a spout that has stopped sends empty tuples, and
 * each bolt passes them on.
 */
abstract class NudgedBolt extends BaseRichBolt {
    static final String NUDGES = "nudges";

    protected transient OutputCollector out;
    private final String[] fields;

    NudgedBolt(String... fields) {
        this.fields = fields;
    }

    protected abstract void process(Tuple tuple);

    @Override
    public void prepare(Map<String, Object> conf, TopologyContext context, OutputCollector out) {
        this.out = out;
    }

    @Override
    public final void execute(Tuple tuple) {
        if (tuple.size() == 0) {
            out.emit(NUDGES, new Values());
            return;
        }
        process(tuple);
        out.ack(tuple);
    }

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {
        if (fields.length > 0) declarer.declare(new Fields(fields));
        declarer.declareStream(NUDGES, new Fields());
    }
}
