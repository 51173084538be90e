import { readFileSync } from 'node:fs';
import { connect } from 'nats';

const nats = await connect({ servers: process.env.NATS_URL });
const reply = await nats.request('natstorm.default.nimbus', readFileSync('request.json'), {
  timeout: 10_000,
});
console.log(reply.string());
await nats.close();
