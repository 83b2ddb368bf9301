// The members of the API's replies that the dashboard reads. The Go package client describes each.

export interface Status {
  version: string;
  started: string;
  taken: string;
  listen: string[];
  connections: number;
  unmatched: number;
  latency_bounds: number[];
  cache: { entries: number; bytes: number; max_bytes: number; evictions: number; purges: number };
  routes: Route[];
  upstreams: Upstream[];
  switches: Switch[];
  stores: Store[];
  filters: Filter[];
  bus: { published: number; delayed: number; bytes: number; max_bytes: number; full?: string; groups: Flow[] };
  queues: Flow[];
  schedules: Schedule[];
  cluster?: Cluster;
}

export interface Route {
  name: string;
  match: string[];
  upstream: string;
  publish?: string;
  queue?: string;
  parts?: string[];
  fallback: boolean;
  fallback_upstream?: string;
  requests: number;
  errors: number;
  answers: number;
  degraded_requests: number;
  degraded_answers: number;
  cache: Record<"hit" | "stale" | "coalesced" | "revalidated" | "miss" | "pass", number>;
  latency: number[];
}

export interface Upstream {
  name: string;
  requests: number;
  errors: number;
  shed: number;
  breaker: "closed" | "open" | "recovering" | "off";
  pool: { max: number; auto: boolean; queue: number; active: number; queued: number };
  servers: Server[];
  latency: number[];
}

export interface Server {
  url: string;
  address?: string;
  weight: number;
  health: "up" | "down" | "ejected";
  drained: boolean;
  active: number;
  idle: number;
}

export type Mode = "normal" | "cache_only" | "fallback" | "off";

export interface Switch {
  route: string;
  mode: Mode;
  ttl?: string;
  until?: string;
}

export interface Store {
  name: string;
  hits: number;
  misses: number;
  errors: number;
  shards: { name: string; up: boolean; error?: string }[];
}

export interface Filter {
  name: string;
  state: "ready" | "loading" | "stale";
  ids: number;
  loaded?: string;
  error?: string;
}

export type FlowKind = "groups" | "queues";

/** A group or a queue. */
export interface Flow {
  name: string;
  detached?: string;
  stalled?: string;
  paused: boolean;
  backlog: number;
  in_flight: number;
  dead: number;
  oldest_age: number;
  totals: { delivered: number; acked: number; retried: number; dead: number; skipped: number };
  topics?: string[];
  push?: { upstream: string };
}

export interface Schedule {
  name: string;
  queue: string;
  next: string;
  error?: string;
}

export interface Cluster {
  node: string;
  owner: string;
  error?: string;
  caught_up: boolean;
  nodes: Member[];
}

export interface Member {
  name: string;
  version: string;
  up: boolean;
  heard: string;
  replicated: boolean;
  free_disk: number;
  file: string;
}

export interface DeadLetter {
  id: string;
  topic: string;
  key?: string;
  published: string;
  headers: Record<string, string>;
  body?: unknown;
  body_base64?: string;
  attempts: number;
  error: string;
  died: string;
}

export const jobStates = ["scheduled", "queued", "running", "retrying", "succeeded", "failed", "cancelled"] as const;
export type JobState = (typeof jobStates)[number];

export interface Job {
  id: string;
  queue: string;
  state: JobState;
  priority: number;
  key?: string;
  created: string;
  run_at?: string;
  attempts: number;
  payload?: unknown;
  progress: unknown;
  result: unknown;
  error: string;
  history: { at: string; state: JobState; by?: string; error?: string }[];
}
