export const NUMBERS = 'test/cluster/fixtures/numbers.ts';

export function argFlags(args) {
  return Object.entries(args).flatMap(([name, value]) => ['--arg', `${name}=${value}`]);
}

export function submitNumbers(name, args = {}, ...flags) {
  return ['submit', NUMBERS, '--name', name, ...argFlags(args), ...flags];
}

/** The process id of each time that the fixture printed this event. */
export function pidsAt(output, event) {
  return [...output.matchAll(new RegExp(`^event ${event} (\\d+)$`, 'gm'))].map(([, pid]) => Number(pid));
}

/** The numbers that were `emitted` or `executed`, in rising order, with any repeats. */
export function numbersIn(output, event) {
  return [...output.matchAll(new RegExp(`^event ${event}-(\\d+) `, 'gm'))]
    .map(([, n]) => Number(n))
    .sort((a, b) => a - b);
}

export function range(length) {
  return Array.from({ length }, (_, n) => n);
}
