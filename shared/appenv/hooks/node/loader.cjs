// Node will not start if a preloaded file is missing. So a copy of this is kept apart from the agent's files.
try {
  if (process.env.OUTRIGGER_NODE_HOOK) require(process.env.OUTRIGGER_NODE_HOOK);
} catch (error) {
  if (error.outriggerHandedOver) throw error;
  console.error("outrigger: this process's calls may miss the agent: " + String(error.message).split("\n")[0]);
}
