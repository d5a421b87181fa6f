// A pod's NODE_OPTIONS replaces its image's, which an init container has therefore saved. Most
// options work only at the start, so Node is started again with both, before any of the application runs.
"use strict";

const fs = require("fs");
const os = require("os");
const path = require("path");

/** What the kubelet leaves of a reference to nothing. Node reads no option after it. */
const UNEXPANDED = " $(NODE_OPTIONS)";
const SIGNALS = ["SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGWINCH"];

/** @param {string} file @returns {string | undefined} the options, unless Node has them already */
function missingOptions(file) {
  const current = process.env.NODE_OPTIONS || "";
  const saved = fs.existsSync(file) ? fs.readFileSync(file, "utf8").trim() : "";
  const expanded = current.replace(UNEXPANDED, "");
  if (!(current + " ").includes(" " + saved + " ") && saved) return saved + " " + expanded;
  return current.includes(UNEXPANDED + " ") ? expanded : undefined;
}

/** Stands in for a child, in a Node too old to replace itself. It never returns. @param {string[]} args @param {NodeJS.ProcessEnv} env */
function supervise(args, env) {
  const child = require("child_process").spawn(process.execPath, args, { argv0: process.argv0, env, stdio: "inherit" });
  if (!child.pid) {
    child.on("error", () => {});
    throw new Error("cannot start Node with its image's NODE_OPTIONS");
  }
  const atTerminal = require("tty").isatty(0); // which signals the child by itself
  for (const signal of SIGNALS) process.on(signal, () => (atTerminal && signal === "SIGINT") || child.kill(signal));
  child.on("exit", (code, signal) => process.exit(signal ? 128 + os.constants.signals[signal] : code));
  // Only an exception keeps Node from going on to the application.
  process.once("uncaughtException", () => {});
  throw Object.assign(new Error("the application runs in a child process"), { outriggerHandedOver: true });
}

const file = process.env.OUTRIGGER_NODE_OPTIONS;
// A program with Node built in takes other arguments, and a channel to a parent would not survive.
if (file && !process.channel && path.basename(process.execPath).startsWith("node") && require("worker_threads").isMainThread) {
  delete process.env.OUTRIGGER_NODE_OPTIONS;
  const options = missingOptions(file);
  if (options) {
    const args = [...process.execArgv, "--", ...process.argv.slice(1)];
    const env = { ...process.env, NODE_OPTIONS: options };
    if (process.execve) process.execve(process.execPath, [process.argv0, ...args], env);
    supervise(args, env);
  }
}
