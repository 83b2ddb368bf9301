import { token } from "./token";
import type { DeadLetter, FlowKind, Job, Mode, Status } from "./types";

declare global {
  interface JSON {
    rawJSON(text: string): unknown;
  }
}

/** A refusal in the API's own words. Its status is 0 if there was no answer. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export const wordsOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

async function send(method: string, path: string, body?: object, seconds = 60): Promise<string> {
  let response: Response;
  let text: string;
  try {
    response = await fetch(`v1/${path}`, {
      method,
      // A header's characters stand for bytes.
      headers: { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token() ?? ""))}` },
      body: body && new Blob([JSON.stringify(body)], { type: "application/json" }),
      cache: "no-store",
      signal: AbortSignal.timeout(seconds * 1000),
    });
    text = await response.text();
  } catch {
    throw new Refusal(0, "the node does not answer");
  }
  if (response.ok) return text;
  const isOwn = response.headers.get("Content-Type")?.startsWith("application/problem+json");
  throw new Refusal(response.status, isOwn ? JSON.parse(text).detail : `the answer has status ${response.status}`);
}

const call = async <T>(...args: Parameters<typeof send>): Promise<T> => JSON.parse(await send(...args));

/** Gets what holds users' JSON. A number that a double would change is kept as it was written. */
const getExactly = async <T>(path: string): Promise<T> =>
  JSON.parse(await send("GET", path), (_key, value, context?: { source: string }) =>
    typeof value === "number" && context && context.source !== String(value) ? JSON.rawJSON(context.source) : value,
  );

const segment = encodeURIComponent;
const page = (query: Record<string, string>) => new URLSearchParams({ ...query, limit: "25" });

export const api = {
  status: () => call<Status>("GET", "status", undefined, 5),
  switchRoute: (route: string, to: { mode: Mode; ttl?: string; for?: string }) =>
    call("PUT", `switches/${segment(route)}`, to),
  changeUpstream: (name: string, change: { drain: string[] } | { pool: object }) =>
    call("PATCH", `upstreams/${segment(name)}`, change),
  purge: (what: object) => call<{ names: number; soft: boolean }>("POST", "purge", what),
  steer: (kind: FlowKind, name: string, verb: "pause" | "resume") => call("POST", `${kind}/${segment(name)}/${verb}`),
  deadLetters: (group: string, cursor: string) =>
    getExactly<{ messages: DeadLetter[]; cursor?: string }>(`groups/${segment(group)}/dead?${page({ cursor })}`),
  takeDead: (group: string, verb: "replay" | "discard", ids?: string[]) =>
    call<{ replayed?: number; discarded?: number }>("POST", `groups/${segment(group)}/${verb}`, { ids }, 600),
  jobs: (filter: { queue: string; state: string; cursor: string }) =>
    call<{ jobs: Job[]; cursor: string }>("GET", `jobs?${page(filter)}`),
  job: (id: string) => getExactly<Job>(`jobs/${segment(id)}`),
  changeJob: (id: string, verb: "cancel" | "retry") => call("POST", `jobs/${segment(id)}/${verb}`),
};
