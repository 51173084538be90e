import { testTopology } from 'natstorm/testing';
import { expect, test } from 'vitest';
import spending from './topology.js';

test("adds up a customer's orders, and sets aside one that makes no sense", async () => {
  const orders = [
    { customer: 'ada', cents: 100 },
    { customer: 'ada', cents: 'many' },
    { customer: 'ada', cents: 250 },
  ];
  const run = await testTopology(spending, { spouts: { orders } });
  await run.end();
  expect(run.output('total')).toEqual([{ customer: 'ada', cents: 350 }]);
  expect(await run.deadLetters()).toMatchObject([{ tuple: { cents: 'many' } }]);
});
