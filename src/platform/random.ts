import { randomInt } from 'node:crypto';
import { customAlphabet, customRandom } from 'nanoid';

export interface Random {
  /** 32 random bits, as a signed integer. Cheap enough to call for every tuple. */
  int32(): number;
  /** In [0, 1). */
  fraction(): number;
  /** Safe as a subject token, a key and a file name. */
  id(): string;
}

const ID_ALPHABET = '0123456789abcdefghijklmnopqrstuvwxyz';
const ID_LENGTH = 16;

/** The sfc32 generator. Its output is not linear in XOR, which the ackers rely on. */
class Generator implements Random {
  private readonly state: Int32Array;
  id = customRandom(ID_ALPHABET, ID_LENGTH, (size) => Uint8Array.from({ length: size }, () => this.int32()));

  constructor(seeds: readonly [number, number, number]) {
    this.state = Int32Array.of(...seeds, 1);
    for (let warmUp = 0; warmUp < 16; warmUp++) this.int32();
  }

  int32(): number {
    const state = this.state;
    const b = state[1]!;
    const c = state[2]!;
    const result = (state[0]! + b + state[3]!++) | 0;
    state[0] = b ^ (b >>> 9);
    state[1] = c + (c << 3);
    state[2] = ((c << 21) | (c >>> 11)) + result;
    return result;
  }

  fraction(): number {
    return (this.int32() >>> 0) / 2 ** 32;
  }
}

export function seededRandom(seed: number): Random {
  return new Generator([0, seed, seed / 2 ** 32]);
}

export function systemRandom(): Random {
  const random = new Generator([randomInt(2 ** 32), randomInt(2 ** 32), randomInt(2 ** 32)]);
  random.id = customAlphabet(ID_ALPHABET, ID_LENGTH);
  return random;
}
