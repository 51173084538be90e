// No checkpoints: its position is in the topology's record alone.
import { topology } from 'natstorm';
import { fileLines, jsonLinesSink } from 'natstorm/files';
import { announce, HOST, paced } from './setting.js';

export default topology('copy', (t, args) => {
  announce(args);
  const lines = t.spout('lines', fileLines(`${HOST}/in/orders.jsonl`), paced('20/s'));
  t.bolt('save', jsonLinesSink(`${HOST}/out/copy.jsonl`), { inputs: [lines.shuffle()] });
});
