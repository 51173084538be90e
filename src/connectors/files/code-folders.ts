/** The folders that this process has loaded bundles from. Each is removed when its code is no longer in use. */
const folders = new Set<string>();

export function addCodeFolder(folder: string): void {
  folders.add(folder);
}

/** A path that is made from a module's own, such as by `__dirname`, leads there. */
export function isInCodeFolder(absolutePath: string): boolean {
  return [...folders].some((folder) => absolutePath.startsWith(`${folder}/`));
}
