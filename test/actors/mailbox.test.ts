import { setImmediate as turn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Mailbox } from '../../src/actors/mailbox.js';

test("messages come in order, never inside the sender's call, even an actor's own", async () => {
  const got: number[] = [];
  const mailbox = new Mailbox<number>((message) => {
    if (message === 1) mailbox.offer(3);
    got.push(message);
  });
  mailbox.offer(1);
  mailbox.offer(2);
  expect(got).toEqual([]);
  await turn();
  expect(got).toEqual([1, 2, 3]);
});

test('messages wait for an async delivery, up to the capacity', async () => {
  const got: number[] = [];
  let finish;
  const mailbox = new Mailbox<number>(
    (message) => (got.push(message), new Promise((done) => (finish = done))),
    2,
  );
  mailbox.offer(1);
  await turn();
  expect([2, 3, 4].map((message) => mailbox.offer(message))).toEqual([true, true, false]);
  await turn();
  expect(got).toEqual([1]);
  finish();
  await turn();
  expect(got).toEqual([1, 2]);
  expect(mailbox.offer(5)).toBe(true);
});

test('a closed mailbox delivers nothing more', async () => {
  const got: number[] = [];
  const mailbox = new Mailbox<number>((message) => (got.push(message), mailbox.close()));
  mailbox.offer(1);
  mailbox.offer(2);
  await turn();
  mailbox.offer(3);
  await turn();
  expect(got).toEqual([1]);
});
