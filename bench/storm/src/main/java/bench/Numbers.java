package bench;

import java.util.BitSet;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;

/** numbers → relay → sink: the twin of topologies/numbers.ts. The constants are those of measure/protocol.ts. */
final class Numbers {
    private static final int PAYLOADS = 64;
    private static final int BUCKETS = 2000;
    private static final int BUCKETS_PER_E = 100;

    /** Storm deals components onto workers in the order of their names, which parts the relay from the others. */
    static void build(TopologyBuilder builder, Map<String, String> args) {
        String folder = args.get("folder");
        builder.setSpout("numbers", new Source(folder, "order".equals(args.get("payload"))));
        builder.setBolt("relay", new Relay(folder))
            .shuffleGrouping("numbers")
            .allGrouping("numbers", NudgedBolt.NUDGES);
        builder.setBolt("sink", new Sink(folder, "true".equals(args.get("dropsRepeats"))))
            .shuffleGrouping("relay")
            .allGrouping("relay", NudgedBolt.NUDGES);
    }

    static final class Source extends MeteredSpout {
        private final boolean nested;
        private transient Object[] payloads;
        private double rate;
        private double due;

        Source(String folder, boolean nested) {
            super(folder, "n", "due", "payload");
            this.nested = nested;
        }

        @Override
        public void open(Map<String, Object> conf, TopologyContext context, SpoutOutputCollector out) {
            super.open(conf, context, out);
            payloads = IntStream.range(0, PAYLOADS)
                .mapToObj(mark -> nested ? Payloads.order(mark) : Payloads.text(mark))
                .toArray();
        }

        @Override
        public void nextTuple() {
            Meter.Orders orders = meter.orders;
            if (orders.rate() != rate) {
                rate = orders.rate();
                due = Meter.now();
            }
            if (orders.stop() && (rate == 0 || due >= orders.to())) {
                rest();
                return;
            }
            if (rate > 0 && due > Meter.now()) return;
            long n = meter.count();
            emit(new Values(n, due, payloads[(int) (n % PAYLOADS)]));
            if (rate > 0) due += 1000 / rate;
        }
    }

    static final class Relay extends MeteredBolt {
        Relay(String folder) {
            super(folder, "n", "due", "payload");
        }

        @Override
        protected void process(Tuple tuple) {
            meter.tick();
            out.emit(tuple, tuple.getValues());
        }
    }

    static final class Sink extends MeteredBolt {
        private final BitSet seen;
        private final long[] latencies = new long[BUCKETS];
        private int sum;

        Sink(String folder, boolean dropsRepeats) {
            super(folder);
            seen = dropsRepeats ? new BitSet() : null;
        }

        @Override
        protected void process(Tuple tuple) {
            int n = tuple.getLong(0).intValue();
            if (seen == null || !seen.get(n)) record(n, tuple.getDouble(1), tuple.getValue(2));
        }

        private void record(int n, double due, Object payload) {
            if (seen != null) seen.set(n);
            sum += n + Payloads.markOf(payload);
            if (due > meter.newest) meter.newest = due;
            Meter.Orders orders = meter.orders;
            if (due >= orders.from() && due < orders.to()) {
                latencies[(int) (Math.log(Math.max(1, (Meter.now() - due) * 1000)) * BUCKETS_PER_E)]++;
            }
            meter.tick();
        }

        @Override
        protected Map<String, Object> totals() {
            return Map.of("sum", sum, "latencies", latencies);
        }
    }
}
