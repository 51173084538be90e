import { setImmediate as turn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Mailbox } from '../../src/actors/mailbox.js';

test("letters come in order, never inside the sender's call, even an actor's own", async () => {
  const got: number[] = [];
  const mailbox = new Mailbox<number>((letter) => {
    if (letter === 1) mailbox.post(3);
    got.push(letter);
  });
  mailbox.post(1);
  mailbox.post(2);
  expect(got).toEqual([]);
  await turn();
  expect(got).toEqual([1, 2, 3]);
});

test('letters wait for an async delivery, up to the capacity', async () => {
  const got: number[] = [];
  let finish;
  const mailbox = new Mailbox<number>(
    (letter) => (got.push(letter), new Promise((done) => (finish = done))),
    2,
  );
  mailbox.post(1);
  await turn();
  expect([2, 3, 4].map((letter) => mailbox.post(letter))).toEqual([true, true, false]);
  await turn();
  expect(got).toEqual([1]);
  finish();
  await turn();
  expect(got).toEqual([1, 2]);
  expect(mailbox.post(5)).toBe(true);
});

test('a closed mailbox delivers nothing more', async () => {
  const got: number[] = [];
  const mailbox = new Mailbox<number>((letter) => (got.push(letter), mailbox.close()));
  mailbox.post(1);
  mailbox.post(2);
  await turn();
  mailbox.post(3);
  await turn();
  expect(got).toEqual([1]);
});
