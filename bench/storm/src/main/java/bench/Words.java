package bench;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;

/** lines → split → count: the twin of topologies/words.ts. */
final class Words {
    static void build(TopologyBuilder builder, Map<String, String> args) {
        builder.setSpout("lines", new Lines(args.get("folder"), args.get("text")));
        builder.setBolt("split", new Split(), 2)
            .shuffleGrouping("lines")
            .allGrouping("lines", NudgedBolt.NUDGES);
        builder.setBolt("count", new Count(args.get("folder")), 2)
            .fieldsGrouping("split", new Fields("word"))
            .allGrouping("split", NudgedBolt.NUDGES);
    }

    static final class Lines extends MeteredSpout {
        private final String path;
        private transient String[] text;

        Lines(String folder, String path) {
            super(folder, "line");
            this.path = path;
        }

        @Override
        public void open(Map<String, Object> conf, TopologyContext context, SpoutOutputCollector out) {
            super.open(conf, context, out);
            try {
                text = Files.readString(Path.of(path)).split("\n", -1);
            } catch (IOException error) {
                throw new UncheckedIOException(error);
            }
        }

        @Override
        public void nextTuple() {
            if (meter.orders.stop()) rest();
            else emit(new Values(text[(int) (meter.count() % text.length)]));
        }
    }

    static final class Split extends NudgedBolt {
        private transient Matcher words;

        Split() {
            super("word");
        }

        @Override
        public void prepare(Map<String, Object> conf, TopologyContext context, OutputCollector out) {
            super.prepare(conf, context, out);
            words = Pattern.compile("\\p{L}+").matcher("");
        }

        @Override
        protected void process(Tuple tuple) {
            words.reset(tuple.getString(0).toLowerCase(Locale.ROOT));
            while (words.find()) out.emit(tuple, new Values(words.group()));
        }
    }

    static final class Count extends MeteredBolt {
        private final HashMap<String, long[]> counts = new HashMap<>();

        Count(String folder) {
            super(folder);
        }

        @Override
        protected void process(Tuple tuple) {
            counts.computeIfAbsent(tuple.getString(0), word -> new long[1])[0]++;
            meter.tick();
        }

        @Override
        protected Map<String, Object> totals() {
            Map<String, Long> words = new HashMap<>();
            counts.forEach((word, count) -> words.put(word, count[0]));
            return Map.of("words", words);
        }
    }
}
