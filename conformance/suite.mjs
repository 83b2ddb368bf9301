// @ts-check
// Runs http-cache-tests and scores it by its own rules.
import { getResults, runTests } from "http-cache-tests/client/runner.mjs";
import { determineTestResult } from "http-cache-tests/lib/display.mjs";
import suites from "http-cache-tests/tests/index.mjs";
import fetch from "node-fetch";

/** @typedef {{ id: string, message: string }} Miss */
/** @typedef {{ passed: number, total: number, misses: Miss[] }} Score */

// The suite's symbols for a pass, and for a "yes" from a test that only observes.
const SUCCESSES = ["✅", "Y"];

/**
 * @param {string} baseUrl
 * @returns {Promise<Record<"required" | "optimal", Score>>}
 */
export async function runSuite(baseUrl) {
  await runTests(suites, fetch, false, baseUrl);
  const results = getResults();
  return { required: score("required", results), optimal: score("optimal", results) };
}

/**
 * @param {Test["kind"]} kind
 * @param {Results} results
 * @returns {Score}
 */
function score(kind, results) {
  const tests = suites
    .flatMap((suite) => suite.tests)
    .filter((test) => !test.browser_only && (test.kind ?? "required") === kind);
  const misses = tests
    .filter((test) => !succeeded(test.id, results))
    .map((test) => ({ id: test.id, message: explain(test, results) }));
  return { passed: tests.length - misses.length, total: tests.length, misses };
}

/**
 * @param {string} id
 * @param {Results} results
 */
function succeeded(id, results) {
  const [, , symbol] = determineTestResult(suites, id, results);
  return SUCCESSES.includes(symbol);
}

/**
 * @param {Test} test
 * @param {Results} results
 */
function explain(test, results) {
  const result = results[test.id];
  const reasons = (test.depends_on ?? []).filter((id) => !succeeded(id, results)).map((id) => `depends on ${id}`);
  if (Array.isArray(result)) reasons.push(result.join(": "));
  return reasons.join("; ");
}
