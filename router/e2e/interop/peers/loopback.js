// Preloaded into server-everything, which would listen on every interface and has no setting for it.
import { Server } from "node:net";

const listen = Server.prototype.listen;

Object.assign(Server.prototype, {
  /**
   * @this {Server}
   * @param {string | number} port
   * @param {() => void} [listening]
   */
  listen(port, listening) {
    return listen.call(this, { host: "127.0.0.1", port: Number(port) }, listening);
  },
});
