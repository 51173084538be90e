import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Positions } from '../../../src/worker/delivery/acking/positions.js';

test('the storable position is the latest cut with nothing pending before it', () => {
  const steps = fc.array(fc.tuple(fc.constantFrom('emit', 'ack', 'cut'), fc.nat()), {
    maxLength: 80,
    size: 'max',
  });
  const property = fc.property(steps, (steps) => {
    const positions = new Positions({ position: 0, ended: false });
    const cuts = [0];
    const pending = [];
    let emitted = 0;
    for (const [action, pick] of steps) {
      if (action === 'emit') pending.push({ n: emitted++, stretch: positions.count() });
      if (action === 'ack' && pending.length > 0)
        pending.splice(pick % pending.length, 1)[0].stretch.pending--;
      if (action !== 'cut') continue;
      cuts.push(emitted);
      positions.cut({ position: emitted, ended: false });
      expect(positions.storable.position).toBe(cuts.findLast((cut) => cut <= (pending[0]?.n ?? Infinity)));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
