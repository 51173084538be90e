import { resolve } from 'node:path';
import ts from 'typescript';
import { expect, test } from 'vitest';

test("a run has its bolt's types, and each marked mistake is a compile error", () => {
  const fixture = resolve('test/local/testing/fixtures/types.ts');
  const { config } = ts.readConfigFile('tsconfig.json', ts.sys.readFile);
  const program = ts.createProgram(
    [fixture],
    ts.parseJsonConfigFileContent(config, ts.sys, resolve('.')).options,
  );
  const diagnostics = program.getSemanticDiagnostics(program.getSourceFile(fixture));
  expect(diagnostics.map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, '\n'))).toEqual(
    [],
  );
});
