import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PROJECT } from './cli-process.js';

export interface CodeBlock {
  language: string;
  code: string;
  /** The file that the paragraph before it names last, in backticks. */
  file: string | undefined;
}

/** The fenced blocks of a Markdown page, in order. */
export function codeBlocks(page: string): CodeBlock[] {
  const text = readFileSync(join(PROJECT, page), 'utf8');
  return [...text.matchAll(/^```(\w*)\n(.*?)^```$/gms)].map(({ 1: language, 2: code, index }) => {
    const paragraph = text.slice(0, index).trimEnd().split('\n\n').at(-1);
    return { language, code, file: [...paragraph.matchAll(/`([\w-]+\.\w+)`/g)].at(-1)?.[1] };
  });
}

/** A shell block's commands, each as its words. It knows comments, but no quoting. */
export function commandsOf({ code }: CodeBlock) {
  const lines = code.split('\n').map((line) => line.replace(/(^|\s)#.*/, '').trim());
  return lines.filter(Boolean).map((line) => line.split(/\s+/));
}

/** Applies a diff block that has one run of changed lines. */
export function patched(text: string, { code }: CodeBlock) {
  const side = (sign) =>
    code
      .split('\n')
      .flatMap((line) => (line[0] === sign ? line.slice(1) : []))
      .join('\n');
  if (!text.includes(side('-'))) throw new Error(`the diff does not apply:\n${code}`);
  return text.replace(side('-'), () => side('+'));
}
