export function hasWildcard(filter: string): boolean {
  return filter.includes('*') || filter.endsWith('>');
}

/** NATS's matching, against any of the filters: `*` stands for one token, and a final `>` for one or more. */
export function matcher(...filters: string[]): (subject: string) => boolean {
  const sources = filters.map((filter) =>
    filter
      .replace(/[\\^$.+?()[\]{}|]/g, '\\$&')
      .replaceAll('*', '[^.]+')
      .replace('>', '.+'),
  );
  const pattern = new RegExp(`^(?:${sources.join('|')})$`, 's');
  return (subject) => pattern.test(subject);
}
