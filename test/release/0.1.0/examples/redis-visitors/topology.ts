// Keeps each page's set of visitors in Redis, over one connection for each worker.
//   REDIS_URL=redis://127.0.0.1:6379 natstorm run examples/redis-visitors/topology.ts \
//     --arg input=examples/redis-visitors/visits.jsonl
import { createClient } from '@redis/client';
import { bolt, resource, topology } from 'natstorm';
import { jsonLines } from 'natstorm/files';

type Visit = { page: string; visitor: string };

// `open` runs in the worker, so the URL comes from the supervisor's environment and is never stored.
const redis = resource('redis', {
  async open({ log }) {
    const url = process.env.REDIS_URL;
    if (!url) throw new Error('REDIS_URL is not set: set it where the workers run');
    // While it reconnects its commands throw, so the outage shows in `status` and natstorm retries them.
    const client = createClient({ url, disableOfflineQueue: true });
    // With no listener, a lost connection would end the worker.
    client.on('error', ({ message }: Error) => log.warn(`Redis: ${message}`));
    return client.connect();
  },
  close: (client) => client.destroy(),
});

// A visit may be replayed after a crash. Adding to a set twice does no harm, where a counter would be off.
const remember = bolt({
  concurrency: 64,
  prepare: (task) => task.use(redis),
  execute: ({ page, visitor }: Visit, _out, client) => client.sAdd(`visitors:${page}`, visitor),
});

export default topology('redis-visitors', (t, args) => {
  const visits = t.spout('visits', jsonLines<Visit>(args.input, { fields: ['page', 'visitor'] }));
  t.bolt('remember', remember, { inputs: [visits.shuffle()], parallelism: 2, tasks: 8 });
});
