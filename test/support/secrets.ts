import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { nkeys } from 'nats';
import { PROJECT } from './cli-process.js';

export const DEPLOY = join(PROJECT, 'deploy');

/** What deploy/make-secrets.sh makes for these hosts, in a temporary folder. */
export class Secrets {
  private readonly root = mkdtempSync(join(tmpdir(), 'natstorm-secrets-'));

  constructor(...hosts: string[]) {
    execFileSync(join(DEPLOY, 'make-secrets.sh'), [this.path(), ...hosts]);
  }

  path(...parts: string[]) {
    return join(this.root, 'secrets', ...parts);
  }

  env(...parts: string[]) {
    return readEnvironmentFile(this.path(...parts));
  }

  /** Adds a file, and returns its path. */
  write(name: string, text: string) {
    writeFileSync(this.path(name), text);
    return this.path(name);
  }

  remove() {
    rmSync(this.root, { recursive: true, force: true });
  }
}

export function readEnvironmentFile(file: string): Record<string, string> {
  return Object.fromEntries(
    Array.from(readFileSync(file, 'utf8').matchAll(/^(\w+)='?(.*?)'?$/gm), (match) => match.slice(1)),
  );
}

export function newUserKey() {
  const key = nkeys.createUser();
  return { publicKey: key.getPublicKey() as string, seed: Buffer.from(key.getSeed()).toString() };
}

/** A server's configuration that trusts a new operator, and the way to make credentials files that it accepts. */
export function newOperator() {
  const [operator, system, account] = [nkeys.createOperator(), nkeys.createAccount(), nkeys.createAccount()];
  const traffic = { subs: -1, data: -1, payload: -1 };
  const limits = { ...traffic, imports: -1, exports: -1, wildcards: true, conn: -1 };
  const storage = { mem_storage: -1, disk_storage: -1, streams: -1, consumer: -1 };
  const preload = (key, limits) =>
    `${key.getPublicKey()}: "${signedClaim(operator, key.getPublicKey(), { type: 'account', limits })}"`;
  const config = `
    operator: "${signedClaim(operator, operator.getPublicKey(), { type: 'operator' })}"
    system_account: ${system.getPublicKey()}
    resolver: MEMORY
    resolver_preload { ${preload(system, limits)}, ${preload(account, { ...limits, ...storage })} }
  `;
  const newUser = (claims: object = {}) => {
    const { publicKey, seed } = newUserKey();
    // As private as a permission can make it.
    const sub = { allow: [`_INBOX.${publicKey}.>`, 'natstorm.>'] };
    const jwt = signedClaim(account, publicKey, { type: 'user', sub, ...traffic }, claims);
    const block = (kind, text) => `-----BEGIN ${kind}-----\n${text}\n------END ${kind}------\n`;
    return { seed, jwt, creds: `${block('NATS USER JWT', jwt)}\n${block('USER NKEY SEED', seed)}` };
  };
  return { config, newUser };
}

function signedClaim(issuer, sub: string, nats: object, others: object = {}) {
  const part = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');
  const claim = { iss: issuer.getPublicKey(), sub, iat: 1, nats: { ...nats, version: 2 }, ...others };
  const text = `${part({ typ: 'JWT', alg: 'ed25519-nkey' })}.${part(claim)}`;
  return `${text}.${Buffer.from(issuer.sign(Buffer.from(text))).toString('base64url')}`;
}
