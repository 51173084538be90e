/** Few tuples outlive a young collection, so waking threads to help with one costs more than it saves. */
export const SCAVENGE_ALONE = '--no-parallel-scavenge';
