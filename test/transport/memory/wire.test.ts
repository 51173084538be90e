import { expect, test, vi } from 'vitest';
import { silentLog } from '../../../src/platform/log.js';
import { seededRandom } from '../../../src/platform/random.js';
import { SimulatedClock } from '../../../src/platform/simulated-clock.js';
import { MemoryServer } from '../../../src/transport/memory/server.js';
import { perfectWire } from '../../../src/transport/memory/wire.js';
import { bytes, fault, text } from '../contract.js';

function setUp() {
  const clock = new SimulatedClock();
  const server = new MemoryServer({ clock });
  const connect = (wire = {}, ownClock = clock) =>
    server.connect({ clock: ownClock, random: seededRandom(1), log: silentLog }, { ...perfectWire, ...wire });
  async function outcome(promise) {
    const settled = vi.fn();
    promise.then(settled, settled);
    await clock.runUntil(() => settled.mock.calls.length > 0, 60_000);
    return settled.mock.calls[0][0];
  }
  return { clock, connect, outcome };
}

test('a process whose clock stands still receives nothing until it moves', async () => {
  const { clock, connect } = setUp();
  const [paused, heard] = [new SimulatedClock(), vi.fn()];
  connect({}, paused).bus.subscribe('s', heard);
  connect().bus.publish('s', bytes(''));
  await clock.advance(1000);
  expect(heard).not.toHaveBeenCalled();
  await paused.advance(0);
  expect(heard).toHaveBeenCalledOnce();
});

test('a write that the wire delays times out, yet applies', async () => {
  const { clock, connect, outcome } = setUp();
  const carry = ({ kind, target }, arrive) =>
    kind === 'write' && target === 'b/k' ? clock.after(5000, arrive) : arrive();
  const bucket = await outcome(connect({ carry }).keyValue('b'));
  expect(await outcome(bucket.put('k', bytes('v')))).toEqual(fault('unavailable'));
  expect(await outcome(bucket.get('k'))).toBeUndefined();
  await clock.advance(5000);
  expect(text((await outcome(bucket.get('k'))).value)).toBe('v');
});

test('a wire can serve a stale read', async () => {
  const { connect, outcome } = setUp();
  let first;
  const bucket = await outcome(
    connect({ read: (_bucket, _key, current) => (first ??= current) }).keyValue('b'),
  );
  for (const value of ['old', 'new']) {
    await outcome(bucket.put('k', bytes(value)));
    expect(text((await outcome(bucket.get('k'))).value)).toBe('old');
  }
});

test('a wire that is down loses messages and fails calls, and subscriptions return with it', async () => {
  const { clock, connect, outcome } = setUp();
  let setWireUp;
  const { bus } = connect({ attach: (set) => (setWireUp = set) });
  const other = connect().bus;
  const events = [];
  bus.subscribe('s', ({ data }) => events.push(text(data)));
  bus.onReconnect(() => events.push('reconnected'));
  other.subscribe('mute', () => {});
  const waiting = bus.request('mute', bytes(''), 600_000);
  setWireUp(false);
  expect(await outcome(waiting)).toEqual(fault('unavailable'));
  expect(await outcome(bus.flush())).toEqual(fault('unavailable'));
  expect(await outcome(other.request('s', bytes('lost'), 1000))).toEqual(fault('no-responders'));
  setWireUp(true);
  other.publish('s', bytes('kept'));
  await clock.advance(0);
  expect(events).toEqual(['reconnected', 'kept']);
});

test('entries expire on time, with no timer left to keep a process alive', async () => {
  const { clock, connect, outcome } = setUp();
  const bucket = await outcome(connect().keyValue('b', { ttlMs: 1000 }));
  await outcome(bucket.put('k', bytes('v')));
  expect(await clock.step()).toBe(false);
  await clock.advance(999);
  expect(await outcome(bucket.keys('>'))).toEqual(['k']);
  await clock.advance(1);
  expect(await outcome(bucket.keys('>'))).toEqual([]);
});
