package bench;

import java.util.Map;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;

/** constant → sink: the twin of topologies/constant.ts. */
final class Constant {
    static void build(TopologyBuilder builder, Map<String, String> args, boolean acked) {
        builder.setSpout("constant", new Source(args.get("folder"), acked));
        builder.setBolt("sink", new Sink(args.get("folder"))).localOrShuffleGrouping("constant");
    }

    static final class Source extends MeteredSpout {
        private final boolean acked;

        Source(String folder, boolean acked) {
            super(folder, "text");
            this.acked = acked;
        }

        @Override
        public void nextTuple() {
            if (meter.orders.stop()) {
                rest();
            } else if (acked) {
                emit(new Values("some data"));
            } else {
                out.emit(new Values("some data"));
                meter.tick();
            }
        }
    }

    static final class Sink extends MeteredBolt {
        Sink(String folder) {
            super(folder);
        }

        @Override
        protected void process(Tuple tuple) {
            meter.tick();
        }
    }
}
