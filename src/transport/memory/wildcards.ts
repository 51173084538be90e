export function hasWildcard(filter: string): boolean {
  return filter.includes('*') || filter.endsWith('>');
}

/** NATS's matching: `*` stands for one token, and a final `>` for one or more. */
export function matcher(filter: string): (subject: string) => boolean {
  const source = filter
    .replace(/[\\^$.+?()[\]{}|]/g, '\\$&')
    .replaceAll('*', '[^.]+')
    .replace('>', '.+');
  const pattern = new RegExp(`^${source}$`, 's');
  return (subject) => pattern.test(subject);
}
