import { expect, test, vi } from 'vitest';
import { Shelf } from '../../../src/operators/windows/shelf.js';
import { TaskState } from '../../../src/worker/state/task-state.js';

test('a value that many windows copy is taken from state once, so that it is not checkpointed for each', () => {
  const state = new Map();
  const get = vi.spyOn(state, 'get');
  const shelf = new Shelf(state);
  shelf.set('pane', [1]);
  shelf.read('pane', true).push(2);
  expect(shelf.read('pane', true)).toEqual([1]);
  expect(get).toHaveBeenCalledTimes(1);

  shelf.set('pane', [3]);
  expect(shelf.read('pane', false)).toEqual([3]);
  expect(state.size).toBe(0);
});

test('a value that is given away and changed is whole again when that call is undone', () => {
  const state = new TaskState({ now: () => 0, passed: () => 0 });
  const shelf = new Shelf(state.open('panes'));
  shelf.set('pane', [1]);
  shelf.read('pane', true);

  state.journal.careful = true;
  state.journal.beginCall();
  shelf.read('pane', false).push(2);
  expect(state.journal.undoCall()).toBe(true);
  expect(shelf.read('pane', false)).toEqual([1]);
});
