import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';

/** Below the range from which the system picks a port by itself. */
const FIRST_PORT = 20_000;
const PORTS = 12_000;
/** Processes start far apart, so that the stragglers of one do not find the servers of the next. */
let next = (process.pid * 97) % PORTS;

/** A free loopback port that no other test is given while this process lives, even if nothing listens on it. */
export async function reservePort() {
  for (let tried = 0; tried < PORTS; tried++) {
    const port = FIRST_PORT + (next++ % PORTS);
    // Holding the UDP port of that number is the reservation.
    const reservation = createSocket('udp4').unref();
    try {
      await once(reservation.bind(port, '127.0.0.1'), 'listening');
      const trial = createServer();
      await once(trial.listen(port, '127.0.0.1'), 'listening');
      await once(trial.close(), 'close');
      return port;
    } catch (error) {
      reservation.close();
      if (error.code !== 'EADDRINUSE') throw error;
    }
  }
  throw new Error(`all ${PORTS} ports from ${FIRST_PORT} on are taken`);
}
