// Sends the connections of Node's HTTP clients through the agent. It works
// beneath their pools, so it covers any http.Agent and any copy of undici, and
// leaves alone every socket that is not an HTTP client's.
"use strict";

require("./restart.cjs");

const channels = require("diagnostics_channel");
const http = require("http");
const net = require("net");
const tls = require("tls");
const { agentFor } = require("./route.cjs");
const { tunnel, secureTunnel } = require("./tunnel.cjs");

/** @typedef {import("./route.cjs").Address} Address */
/** @typedef {import("./tunnel.cjs").ConnectOptions} ConnectOptions */

/** Where an HTTP client is about to connect, in this same tick. @type {Address | undefined} */
let expected;

/** @param {string | undefined} host @param {string | number | undefined} port @returns {Address} */
function address(host, port) {
  return { host: (host || "localhost").replace(/^\[|\]$/g, ""), port: Number(port) };
}

/** @param {ConnectOptions} options @returns {boolean} */
function isExpected(options) {
  const to = address(options.host, options.port);
  return expected !== undefined && expected.host === to.host && expected.port === to.port;
}

/** Whether a request is addressed to a proxy. @param {{method: string, path: string}} request @returns {boolean} */
function isForProxy(request) {
  return request.method === "CONNECT" || /^https?:/i.test(request.path);
}

/** Whether the application chose how to connect. @param {ConnectOptions} options @returns {boolean} */
function hasOwnRoute(options) {
  return Boolean(options.socket || options.path || options.lookup || options.localAddress || options.blockList);
}

function watchAgents() {
  const createSocket = http.Agent.prototype.createSocket;
  http.Agent.prototype.createSocket = function (request, options, ...rest) {
    expected = isForProxy(request) ? undefined : address(options.host, options.port);
    try {
      return createSocket.call(this, request, options, ...rest);
    } finally {
      expected = undefined;
    }
  };
}

/** The channels are held here, because Node 16 and 18 collect those that nothing refers to. */
const undici = {
  request: channels.channel("undici:request:create"),
  connect: channels.channel("undici:client:beforeConnect"),
};

function watchUndici() {
  /** The origins of the application's own proxies. @type {Set<string>} */
  const proxies = new Set();
  undici.request.subscribe(({ request }) => {
    if (isForProxy(request)) proxies.add(String(request.origin).replace(/\/$/, ""));
  });
  undici.connect.subscribe(({ connectParams: { protocol, host, hostname, port } }) => {
    const own = proxies.has(protocol + "//" + host);
    expected = own ? undefined : address(hostname, port || (protocol === "https:" ? 443 : 80));
    queueMicrotask(() => (expected = undefined));
  });
}

function divertPlain() {
  const connect = net.Socket.prototype.connect;
  net.Socket.prototype.connect = function (...args) {
    const [options, connected] = Array.isArray(args[0]) ? args[0] : args; // net.connect passes an array
    const ours = expected && !this.encrypted && typeof options === "object" && isExpected(options) && !hasOwnRoute(options);
    const agent = ours && agentFor("http", expected);
    if (!agent) return connect.apply(this, args);
    if (connected) this.once("connect", connected);
    tunnel(this, agent, expected);
    expected = undefined;
    return this;
  };
}

function divertSecure() {
  const connect = tls.connect;
  tls.connect = function (...args) {
    const options = Object.assign({}, ...args.filter((arg) => typeof arg === "object"));
    if (typeof args[0] !== "object") options.port = args[0];
    if (typeof args[1] === "string") options.host = args[1];
    const isHTTP2 = Array.isArray(options.ALPNProtocols) && options.ALPNProtocols[0] === "h2";
    const to = address(options.host, options.port);
    const agent = (isExpected(options) || isHTTP2) && !hasOwnRoute(options) && agentFor("https", to);
    expected = undefined;
    if (!agent) return connect.apply(this, args);
    const connected = args.find((arg) => typeof arg === "function");
    return secureTunnel((over) => connect(over, connected), options, agent, to);
  };
}

watchAgents();
watchUndici();
divertPlain();
divertSecure();
module.exports = { undici };
