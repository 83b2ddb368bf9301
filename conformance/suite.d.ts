// The parts of http-cache-tests that the runner uses. The package ships no types.

interface Test {
  id: string;
  kind?: "required" | "optimal" | "check";
  browser_only?: boolean;
  depends_on?: string[];
}

interface Suite {
  tests: Test[];
}

type Results = Record<string, true | [kind: string, message: string]>;

declare module "http-cache-tests/tests/index.mjs" {
  const suites: Suite[];
  export default suites;
}

declare module "http-cache-tests/client/runner.mjs" {
  export function runTests(suites: Suite[], fetch: unknown, browserCache: boolean, baseUrl: string): Promise<void>;
  export function getResults(): Results;
}

declare module "http-cache-tests/lib/display.mjs" {
  export function determineTestResult(
    suites: Suite[],
    id: string,
    results: Results,
  ): [icon: string, colour: string, symbol: string];
}

declare module "node-fetch";
