import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import type { RealCluster } from '../support/real-cluster.js';

const ENTER_NETWORK = fileURLToPath(new URL('enter-network.js', import.meta.url));
const NEAR = '192.0.2.1';
const FAR = '192.0.2.2';

/** What is missing for a far host, if anything. */
export function objectionToFarHost() {
  const missing = ['ip', 'nft', 'nsenter'].find((program) => spawnSync(program, ['-V']).error);
  if (missing) return `${missing} is not on the path: install iproute2, nftables and util-linux`;
  const trial = spawnSync('unshare', [
    '--net',
    'sh',
    '-ec',
    'ip link add type veth; nft add table inet trial',
  ]);
  return trial.status === 0
    ? undefined
    : `the kernel refuses veth or nftables: ${trial.stderr.toString().trim()}`;
}

/**
 * A supervisor in a network namespace of its own, with a cable to this process's, which must be private too.
 * It has no loopback: 127.0.0.1 is routed over the cable, so it reaches the cluster's server at the usual URL.
 */
export class FarHost {
  readonly id = 'far';
  /** Keeps the namespace alive, until its input closes. */
  private readonly holder = spawn('unshare', ['--net', 'sh', '-c', 'echo; exec cat']);
  private readonly namespace = `/proc/${this.holder.pid}/ns/net`;

  private constructor(private readonly cluster: RealCluster) {}

  static async join(cluster: RealCluster) {
    const host = new FarHost(cluster);
    await once(host.holder.stdout, 'data');
    const plug = (end: string, address: string) =>
      `ip address add ${address}/30 dev ${end}; ip link set ${end} up; echo 1 > /proc/sys/net/ipv4/conf/${end}/route_localnet`;
    execFileSync('sh', [
      '-ec',
      `ip link add near type veth peer name far netns ${host.holder.pid}; ${plug('near', NEAR)}`,
    ]);
    host.inside('sh', '-ec', `${plug('far', FAR)}; ip route add 127.0.0.1 via ${NEAR}`);

    const env = { NETWORK_NAMESPACE: host.namespace };
    await cluster.addSupervisor(host.id, undefined, { bin: ENTER_NETWORK, env });
    return host;
  }

  /** Drops every packet, both ways, and tells nobody. */
  cutOff() {
    const drop = (hook: string) =>
      `add chain inet cut ${hook} { type filter hook ${hook} priority 0; policy drop; }`;
    this.inside('nft', `add table inet cut; ${drop('input')}; ${drop('output')}`);
  }

  rejoin() {
    this.inside('nft', 'delete table inet cut');
  }

  /** Lets it hand its work over. */
  async leave() {
    const { process } = this.cluster.supervisors.get(this.id);
    process.signalGroup('SIGTERM');
    await process.exited;
  }

  async remove() {
    await this.cluster.killHost(this.id);
    this.cluster.supervisors.delete(this.id);
    execFileSync('ip', ['link', 'delete', 'near']);
    this.holder.stdin.end();
  }

  private inside(...command: string[]) {
    execFileSync('nsenter', [`--net=${this.namespace}`, ...command]);
  }
}
