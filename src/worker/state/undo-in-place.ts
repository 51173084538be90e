type Members = Record<string | number, unknown>;

/** Makes `target` equal to `former` again, and keeps the identity of every object in it, since users hold them. */
export function undoInPlace(target: unknown, former: unknown): unknown {
  if (typeof target !== 'object' || target === null || typeof former !== 'object' || former === null)
    return former;
  if (Object.getPrototypeOf(target) !== Object.getPrototypeOf(former)) return former;
  if (target instanceof Map) {
    const entries = [...(former as Map<unknown, unknown>)].map(([key, value]) => [
      key,
      undoInPlace(target.get(key), value),
    ]);
    target.clear();
    for (const [key, value] of entries) target.set(key, value);
  } else if (target instanceof Set) {
    target.clear();
    for (const item of former as Set<unknown>) target.add(item);
  } else if (target instanceof Date) target.setTime((former as Date).getTime());
  else {
    if (Array.isArray(target)) target.length = (former as unknown[]).length;
    const members = target as Members;
    for (const key of Object.keys(members)) if (!Object.hasOwn(former, key)) delete members[key];
    for (const [key, value] of Object.entries(former)) members[key] = undoInPlace(members[key], value);
  }
  return target;
}
