import { expect, test, vi } from 'vitest';
import { CheckpointStore } from '../../../src/cluster/stores/checkpoint-store.js';
import { TransportError } from '../../../src/transport/transport.js';
import { keeper, shares, UpdateRig } from '../../support/update-rig.js';

test('a checkpoint whose manifest is refused says so, and is committed once there is room', async () => {
  const rig = new UpdateRig();
  await rig.submit(rig.keeping(keeper('one')));
  const { put } = CheckpointStore.prototype;
  const full = vi.spyOn(CheckpointStore.prototype, 'put').mockImplementation(async function (key, value) {
    if (key.includes('manifest')) throw new TransportError('full', 'the store is full');
    return put.call(this, key, value);
  });
  await rig.flow(10);
  expect(await rig.errors()).toMatchObject([
    { message: 'the topology waits until NATS lets it read or store its progress: the store is full' },
  ]);
  full.mockRestore();
  await rig.flow(10);
  expect(await rig.kept()).toEqual(shares({ one: 10 }));
});
