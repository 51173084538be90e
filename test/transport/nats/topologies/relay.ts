import { topology } from 'natstorm';
import { jetStreamSink, jetStreamSpout, kvSink, subjectSpout } from 'natstorm/nats';

type Numbered = { n: number };

/** Copies the stream IN to `out.stored` and the bucket `latest`, and the subject `plain` to `out.plain`. */
export default topology('relay', (t) => {
  const stored = t.spout('stored', jetStreamSpout<Numbered>({ stream: 'IN', fields: ['n'] }));
  const plain = t.spout('plain', subjectSpout<Numbered>({ subject: 'plain', fields: ['n'] }));
  const id = ({ n }: Numbered) => n;
  t.bolt('copy', jetStreamSink({ subject: 'out.stored', id }), { inputs: [stored.shuffle()] });
  t.bolt('latest', kvSink({ bucket: 'latest', key: id }), { inputs: [stored.shuffle()] });
  t.bolt('keep', jetStreamSink({ subject: 'out.plain', id }), { inputs: [plain.shuffle()] });
});
