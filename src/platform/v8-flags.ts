/** For a process that runs tuples. V8 takes these at any time, and not only at its start. */
export const TUPLE_V8_FLAGS = [
  // A tuple's way is a long chain of small methods, which V8's usual budget leaves as calls.
  '--max-inlined-bytecode-size-cumulative=3000',
  // Few tuples outlive a young collection, so waking threads to help with one costs more than it saves.
  '--no-parallel-scavenge',
];
