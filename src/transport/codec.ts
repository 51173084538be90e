import { isNativeAccelerationEnabled, Packr } from 'msgpackr';

export { decodeJson, encodeJson } from './json.js';

const BYTE_ORDER_MARK = Buffer.from('\ufeff');

// No shared structures, so any receiver can decode any message. No buffer reuse, as the bus keeps what it is given.
const packr = new Packr({
  moreTypes: true,
  copyBuffers: true,
  useToJSON: false,
  writeFunction: () => {
    throw new TypeError('a function cannot be encoded');
  },
});

export function encode(value: unknown): Uint8Array {
  return packr.pack(value);
}

export function decode(bytes: Uint8Array): unknown {
  if (isNativeAccelerationEnabled || !bufferOf(bytes).includes(BYTE_ORDER_MARK)) return packr.unpack(bytes);
  return unpackKeepingMarks(bytes);
}

/**
 * Without its addon, msgpackr reads long strings with a TextDecoder that drops a leading U+FEFF, and that no
 * option reaches. Unpacking is synchronous and calls no user's code, so nothing else sees the stand-in.
 */
function unpackKeepingMarks(bytes: Uint8Array): unknown {
  const { prototype } = TextDecoder;
  const original = Object.getOwnPropertyDescriptor(prototype, 'decode')!;
  prototype.decode = (text: Uint8Array) => bufferOf(text).toString();
  try {
    return packr.unpack(bytes);
  } finally {
    Object.defineProperty(prototype, 'decode', original);
  }
}

function bufferOf({ buffer, byteOffset, byteLength }: Uint8Array): Buffer {
  return Buffer.from(buffer, byteOffset, byteLength);
}
