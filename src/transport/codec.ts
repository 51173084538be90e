import { Packr } from 'msgpackr';

// No shared structures, so any receiver can decode any message. No buffer reuse, as the bus keeps what it is given.
const packr = new Packr({
  moreTypes: true,
  copyBuffers: true,
  useToJSON: false,
  writeFunction: () => {
    throw new TypeError('a function cannot be encoded');
  },
});

const utf8 = new TextDecoder();

export function encode(value: unknown): Uint8Array {
  return packr.pack(value);
}

export function decode(bytes: Uint8Array): unknown {
  return packr.unpack(bytes);
}

export function encodeJson(value: unknown): Uint8Array {
  return Buffer.from(JSON.stringify(value));
}

export function decodeJson(bytes: Uint8Array): unknown {
  return JSON.parse(utf8.decode(bytes));
}
