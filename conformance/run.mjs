// @ts-check
// Holds weir, on default settings, to its floors in the public HTTP cache test suite.
import { existsSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { Servers } from "./servers.mjs";
import { runSuite } from "./suite.mjs";

const FLOORS = /** @type {const} */ ([
  ["required", 140],
  ["optimal", 62],
]);
const DOC = "docs/conformance.md";

// The suite sets no timeouts, so one reply that never ends would hang it.
const TIMEOUT_MS = 180_000;

/** @typedef {Awaited<ReturnType<typeof runSuite>>} Scores */

/** @param {string} weir */
async function measure(weir) {
  const servers = new Servers();
  const interrupted = interruption();
  try {
    // The start is never cut short, or a server could appear after the stop.
    const url = await servers.start(weir);
    return await Promise.race([runSuite(url), interrupted.then((error) => Promise.reject(error))]);
  } finally {
    await servers.stop();
  }
}

/** @returns {Promise<Error>} */
function interruption() {
  return new Promise((settle) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => settle(new Error("interrupted")));
    setTimeout(() => settle(new Error(`no result after ${TIMEOUT_MS / 1000} s`)), TIMEOUT_MS).unref();
  });
}

/** @param {Scores} scores */
function print(scores) {
  for (const [kind] of FLOORS) console.log(`${kind}: ${scores[kind].passed} of ${scores[kind].total}`);
  for (const [kind, { misses }] of Object.entries(scores)) {
    if (misses.length > 0) console.log(`\nmissed, ${kind}:`);
    for (const { id, message } of misses) console.log(`  ${id}: ${message}`);
  }
}

/**
 * Every miss must be explained to users, which also catches a regression that stays above the floor.
 * @param {Scores} scores
 */
function problems(scores) {
  const path = new URL(`../${DOC}`, import.meta.url);
  const doc = existsSync(path) ? readFileSync(path, "utf8") : "";
  const found = [];
  for (const [kind, floor] of FLOORS) {
    const { passed, misses } = scores[kind];
    if (passed < floor) found.push(`${kind}: ${passed} is under the floor of ${floor}`);
    const unexplained = misses.map(({ id }) => `\`${id}\``).filter((mention) => !doc.includes(mention));
    if (unexplained.length > 0) found.push(`${kind}: ${DOC} does not mention ${unexplained.join(", ")}`);
  }
  return found;
}

try {
  const weir = process.argv[2];
  if (!weir) throw new Error("usage: node run.mjs <path of the weir binary>");
  const scores = await measure(resolve(weir));
  print(scores);
  const found = problems(scores);
  if (found.length > 0) throw new Error(found.join("\n"));
} catch (error) {
  console.error(`\n${error instanceof Error ? error.message : error}`);
  // An interrupted suite would otherwise run on against the stopped servers.
  process.exit(1);
}
