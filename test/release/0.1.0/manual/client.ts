import { connect } from 'natstorm/client';

const client = await connect();
try {
  const { name } = await client.submit({
    file: 'examples/word-count/topology.ts',
    args: { input: 'README.md', output: 'counts.tsv' },
  });
  const { deadLetters } = await client.wait(name);
  console.log(`${name} completed with ${deadLetters} dead letters`);
} finally {
  await client.close();
}
