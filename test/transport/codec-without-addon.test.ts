import { isNativeAccelerationEnabled } from 'msgpackr';
import { bolt } from 'natstorm';
import { expect, test, vi } from 'vitest';
import { decode, encode } from '../../src/transport/codec.js';
import { LocalRig, sink } from '../support/local-rig.js';
import { timedSpout } from '../support/timed-spout.js';

vi.hoisted(() => vi.stubEnv('MSGPACKR_NATIVE_ACCELERATION_DISABLED', 'true'));

const text = `\ufeff${'x'.repeat(100)}`;
const source = (then) => timedSpout(['text'], [[[0, { text }]]], then);

test('a leading U+FEFF is kept in values, keys and bytes, and other decoders are left as they were', () => {
  expect(isNativeAccelerationEnabled).toBe(false);
  const value = { [text]: [text, `\ufeff${text}`, '\ufeff', Buffer.from(text)], map: new Map([[text, 1]]) };
  expect(decode(encode(value))).toEqual(value);
  expect(() => decode(encode(value).subarray(0, -5))).toThrow();
  expect(new TextDecoder().decode(Buffer.from(text))).toBe(text.slice(1));
});

test('it is kept between workers', async () => {
  const [rig, got] = [new LocalRig(), sink()];
  await rig.chain(source('end'), got.bolt);
  await rig.wait();
  expect(got.tuples).toEqual([{ text }]);
});

test('it is kept in a checkpoint and a dead letter', async () => {
  const rig = new LocalRig();
  const restored = [];
  const keeper = bolt({
    stateful: true,
    prepare(task) {
      restored.push(...task.state('texts'));
      return task.state('texts');
    },
    execute(_tuple, out, texts) {
      texts.set(text, text);
      out.reject(text);
    },
  });
  await rig.chain(source('silent'), keeper);
  await rig.advance(3000);
  await rig.crash('b1');
  await rig.until(() => restored.length > 0);
  expect(restored).toEqual([[text, text]]);
  expect(await rig.deadLetters()).toMatchObject([{ tuple: { text }, error: text }]);
});
