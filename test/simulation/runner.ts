// Runs each seed that its parent sends, and answers with the failure, or with nothing.
import { describeFailure, simulate } from './simulation.js';

// Stacks cost time, and a replay has them.
Error.stackTraceLimit = 0;

process.on('message', async (seed: number) => {
  const trace = await simulate(seed);
  process.send(trace.violation ? describeFailure(seed, trace) : '');
});
