import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { TestNatsServer } from '../support/nats-server.js';
import { reservePort } from '../support/ports.js';

export const SERVER_NAMES = ['n0', 'n1', 'n2'];

interface Route {
  /** The servers at its ends. The one that dialled is known from its first words. */
  readonly ends: string[];
  readonly sockets: Socket[];
}

/** Three servers that reach each other through relays, so that two of them can be kept from hearing each other. */
export class SlowRoutes {
  private readonly routes = new Set<Route>();

  async startServers() {
    const ports = await Promise.all(SERVER_NAMES.map(() => reservePort()));
    const relays = await Promise.all(SERVER_NAMES.map((name, index) => this.relay(name, ports[index])));
    return Promise.all(
      SERVER_NAMES.map((name, index) => {
        const others = relays.filter((_, other) => other !== index).map((relay) => `"nats://${relay}"`);
        const config = `server_name: ${name}
          cluster { name: test, listen: "127.0.0.1:${ports[index]}", advertise: "${relays[index]}", routes: [${others}] }`;
        return TestNatsServer.start({ config });
      }),
    );
  }

  /** Holds up all that passes between two servers. Returns what lets it through. */
  hold(...names: [string, string]) {
    const between = [...this.routes].filter(({ ends }) => names.every((name) => ends.includes(name)));
    if (between.length === 0) throw new Error(`there is no route between ${names.join(' and ')}`);
    const sockets = between.flatMap(({ sockets }) => sockets);
    for (const socket of sockets) socket.pause();
    return () => sockets.forEach((socket) => socket.resume());
  }

  private async relay(name: string, port: number) {
    const relay = createServer((caller) => {
      const callee = connect(port, '127.0.0.1');
      const route = { ends: [name], sockets: [caller, callee] };
      this.routes.add(route);
      caller.on('data', (bytes) => {
        if (route.ends.length < 2)
          route.ends.push(...SERVER_NAMES.filter((name) => bytes.includes(`"server_name":"${name}"`)));
        callee.write(bytes);
      });
      callee.on('data', (bytes) => caller.write(bytes));
      const end = () => {
        this.routes.delete(route);
        for (const socket of route.sockets) socket.destroy();
      };
      for (const socket of route.sockets) socket.setNoDelay().on('error', end).on('close', end);
    });
    await once(relay.listen(0, '127.0.0.1').unref(), 'listening');
    return `127.0.0.1:${(relay.address() as AddressInfo).port}`;
  }
}
