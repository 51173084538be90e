import { bolt, topology, type Output } from 'natstorm';
import { natsConnection, replyBolt, requestSpout, subjectSpout, type Requested } from 'natstorm/nats';

type Order = { id: string };

const fanOut = bolt({
  fields: ['request', 'url'],
  execute({ request, urls }: Requested<{ urls: string[] }>, out: Output<Requested<{ url: string }>>) {
    for (const url of urls) out.emit({ request, url });
  },
});

const measure = bolt({
  fields: ['request', 'bytes'],
  execute({ request, url }: Requested<{ url: string }>, out: Output<Requested<{ bytes: number }>>) {
    out.emit({ request, bytes: url.length });
  },
});

// From the manual:
const notify = bolt({
  prepare: (task) => task.use(natsConnection()),
  async execute({ id }: Order, _out, nats) {
    await (await nats.current()).request('shipping.notify', id);
  },
});
// End.

export default topology('pages', (t) => {
  // From the manual:
  const requests = requestSpout<{ urls: string[] }, { bytes: number }>({
    subject: 'pages.size',
    fields: ['urls'],
    combine: (parts) => parts.reduce((sum, { bytes }) => sum + bytes, 0),
  });

  const asked = t.spout('requests', requests);
  const urls = t.bolt('fan-out', fanOut, { inputs: [asked.shuffle()] }); // emits { request, url } for each
  const sizes = t.bolt('measure', measure, { inputs: [urls.shuffle()] }); // emits { request, bytes }
  t.bolt('reply', replyBolt(), { inputs: [sizes.shuffle()] });
  // End.
  const paid = t.spout('paid', subjectSpout<Order>({ subject: 'paid', fields: ['id'] }));
  t.bolt('notify', notify, { inputs: [paid.shuffle()] });
});
