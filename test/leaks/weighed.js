// The natstorm command, which on SIGUSR2 prints what it holds once its garbage is collected.
import { json } from 'node:stream/consumers';
import { getHeapSnapshot } from 'node:v8';

let weighings = 0;

process.on('SIGUSR2', async () => {
  const handles = process.getActiveResourcesInfo().length;
  const { snapshot, nodes } = await json(getHeapSnapshot());
  const { node_fields: fields, node_types: types } = snapshot.meta;
  const [type, size] = ['type', 'self_size'].map((field) => fields.indexOf(field));
  const bytes = { data: 0, code: 0 };
  // V8 goes on compiling what runs often, which is no leak.
  for (let at = 0; at < nodes.length; at += fields.length)
    bytes[types[type][nodes[at + type]] === 'code' ? 'code' : 'data'] += nodes[at + size];
  console.log(`weighing ${++weighings} ${JSON.stringify({ ...bytes, handles })}`);
});

await import('../../bin/natstorm.js');
