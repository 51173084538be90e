/** Windows worked out by brute force, from all the tuples at once. Each is `{ key, start, end, tuples }`. */

export function byKey(tuples, keyed: boolean) {
  const keys = keyed ? [...new Set(tuples.map(({ key }) => key))] : [undefined];
  return keys.map((key) => ({ key, own: tuples.filter((tuple) => !keyed || tuple.key === key) }));
}

export function timeWindows(tuples, { length, slide = length, gap }, keyed: boolean) {
  return byKey(tuples, keyed).flatMap(({ key, own }) => {
    const times = [...new Set<number>(own.map(({ at }) => at))].sort((a, b) => a - b);
    const bounds = gap ? sessions(times, gap) : strides(times, length, slide);
    return bounds
      .map(([start, end]) => ({ key, start, end, tuples: own.filter(({ at }) => start <= at && at < end) }))
      .filter((window) => window.tuples.length > 0);
  });
}

export function countWindows(tuples, { count, slide = count }, keyed: boolean) {
  return byKey(tuples, keyed).flatMap(({ key, own }) => {
    const windows = [];
    for (let end = slide; end - slide < own.length; end += slide)
      windows.push({ key, tuples: own.slice(Math.max(0, end - count), end) });
    return windows;
  });
}

function strides(times: number[], length: number, slide: number) {
  const bounds = [];
  for (let end = times[0]; end <= times.at(-1) + length; end++)
    if (end % slide === 0) bounds.push([end - length, end + 0]);
  return bounds;
}

function sessions(times: number[], gap: number) {
  const starts = times.filter((at) => !times.some((other) => other < at && at < other + gap));
  const lasts = times.filter((at) => !times.some((other) => at < other && other < at + gap));
  return starts.map((start, index) => [start, lasts[index] + gap]);
}
