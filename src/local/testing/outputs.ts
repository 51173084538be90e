import type { Graph } from '../../api/graph.js';
import { quote, quoteAll } from '../../values/names.js';
import type { SendListener } from '../../worker/model/context.js';

/** What each component has sent, by stream. */
export class Outputs {
  private readonly sent: ReadonlyMap<string, ReadonlyMap<string, unknown[]>>;

  constructor({ components }: Graph) {
    this.sent = new Map(
      components.map(({ name, streams }) => [name, new Map(streams.map(({ name }) => [name, []]))]),
    );
  }

  readonly onSend: SendListener = (stream, tuple) => {
    this.sent.get(stream.component)!.get(stream.name)!.push(tuple);
  };

  of(component: string, stream: string): unknown[] {
    const streams = this.sent.get(component);
    if (!streams) {
      throw new Error(
        `the topology has no component ${quote(component)}; it has ${quoteAll([...this.sent.keys()])}`,
      );
    }
    const tuples = streams.get(stream);
    if (tuples) return [...tuples];
    throw new Error(`"${component}" has no stream ${quote(stream)}; it has ${quoteAll([...streams.keys()])}`);
  }
}
