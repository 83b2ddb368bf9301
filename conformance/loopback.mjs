// @ts-check
// Preloaded into the suite's server, which would otherwise offer the files in
// its working folder on every interface.
import { Server } from "node:net";

const { listen } = Server.prototype;

Object.assign(Server.prototype, {
  /**
   * @this {Server}
   * @param {string} port
   */
  listen(port) {
    return listen.call(this, { host: "127.0.0.1", port: Number(port) });
  },
});
