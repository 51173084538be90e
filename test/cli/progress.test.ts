import { expect, onTestFinished, test, vi } from 'vitest';
import { progressOf } from '../../src/cli/progress.js';
import { notify } from '../../src/cli/terminal.js';

vi.mock('../../src/cli/terminal.js');

test('a kill that takes long names --drain-limit, once', () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const progress = progressOf('words');
  const killingAfter = (ms: number) => {
    vi.advanceTimersByTime(ms);
    progress({ status: 'killing', stuck: [] });
    return vi.mocked(notify).mock.calls.length;
  };
  expect([0, 4000, 1000, 30_000].map(killingAfter)).toEqual([0, 0, 1, 1]);
  expect(notify).toHaveBeenCalledWith(expect.stringContaining('"natstorm kill words --drain-limit 0s"'));
});
