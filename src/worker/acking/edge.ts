/**
 * Every tuple sent has a random 64-bit edge id, which is XORed into its tree once when it is sent and once
 * when it is done. Ids do not travel: both ends derive each half from a frame's seed and the tuple's index.
 */
export function edgeHalf(seed: number, index: number): number {
  let bits = (seed + Math.imul(index, 0x9e3779b9)) | 0;
  bits = Math.imul(bits ^ (bits >>> 16), 0x21f0aaad);
  bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
  return bits ^ (bits >>> 15);
}
