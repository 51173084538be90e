// The natstorm command, which on SIGUSR2 collects its garbage and prints what it still holds.
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');
let weighings = 0;

process.on('SIGUSR2', () => {
  collectGarbage();
  collectGarbage();
  const { heapUsed, external, rss } = process.memoryUsage();
  const handles = process.getActiveResourcesInfo().length;
  console.log(`weighing ${++weighings} ${JSON.stringify({ held: heapUsed + external, rss, handles })}`);
});

await import('../../bin/natstorm.js');
