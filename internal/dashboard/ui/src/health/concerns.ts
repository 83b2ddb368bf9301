import { count, duration, few, plural, rate, relative } from "../format";
import type { Live } from "../node/live";
import { flowsOf } from "../node/rates";
import type { FlowKind, Status, Switch } from "../node/types";
import { link } from "../place";
import { type Finding, worstFirst } from "./finding";

/** A finding about anything but an upstream, with the place where it can be dealt with. */
export interface Concern extends Finding {
  subject: string;
  href: string;
}

export const concernsOf = (live: Live): Concern[] =>
  worstFirst([
    ...ofCluster(live.status),
    ...ofStorage(live.status),
    ...ofSwitches(live.status),
    ...ofFlows(live, "groups"),
    ...ofFlows(live, "queues"),
  ]);

const about =
  (subject: string, href: string) =>
  (tone: Finding["tone"], text: string): Concern => ({ subject, href, tone, text });

export function* ofCluster({ cluster, taken }: Status): Generator<Concern> {
  if (!cluster) return;
  const href = link("cluster");
  const say = about("Cluster", href);
  if (!cluster.owner) yield say("bad", `has no owner, so writes are refused: ${cluster.error ?? "none is elected"}`);
  if (!cluster.caught_up) yield about("This node", href)("warn", "does not hear of the others' purges and switches");
  for (const node of cluster.nodes) {
    if (!node.up) yield about(`Node ${node.name}`, href)("warn", `was last heard ${relative(node.heard, taken)}`);
  }
  if (new Set(cluster.nodes.filter((node) => node.up).map((node) => node.file)).size > 1) {
    yield say("warn", "has nodes whose files differ in their groups, queues or schedules");
  }
}

function* ofStorage({ bus, stores, filters, schedules }: Status): Generator<Concern> {
  const sayOfBus = about("Bus", link("groups"));
  if (bus.full) yield sayOfBus("bad", `is full, and refuses publishers: ${bus.full}`);
  else if (bus.bytes > 0.8 * bus.max_bytes) yield sayOfBus("warn", "has used over 80% of its room");
  for (const { name, shards } of stores) {
    const down = shards.filter((shard) => !shard.up);
    const text = `has ${down.length} of ${plural(shards.length, "shard")} down: ${down[0]?.error}`;
    if (down.length > 0)
      yield about(`Store ${name}`, link("cache"))(down.length < shards.length ? "warn" : "bad", text);
  }
  for (const { name, state, error } of filters) {
    const effect = state === "ready" ? "goes by an older list" : "lets every id through";
    if (error) yield about(`Filter ${name}`, link("cache"))("warn", `${effect}, since it cannot be loaded: ${error}`);
  }
  for (const { name, error } of schedules) {
    if (error) yield about(`Schedule ${name}`, link("queues"))("warn", `is overdue: ${error}`);
  }
}

export const describeSwitch = ({ mode, ttl }: Switch) =>
  [mode !== "normal" && mode, ttl && `ttl ${ttl}`].filter(Boolean).join(", ");

function* ofSwitches({ switches }: Status): Generator<Concern> {
  if (switches.length === 0) return;
  const say = about(plural(switches.length, "route"), link("routes", { only: "switched" }));
  yield say("warn", `switched: ${few(switches.map((s) => `${s.route} (${describeSwitch(s)})`))}`);
}

function* ofFlows({ status, recent }: Live, kind: FlowKind): Generator<Concern> {
  for (const flow of flowsOf(status, kind)) {
    const { name, backlog, dead } = flow;
    const { growth = 0, acked = 0, died = 0 } = recent[kind].get(name) ?? {};
    const subject = `${kind === "groups" ? "Group" : "Queue"} ${name}`;
    const say = about(subject, link(kind, { find: name }));
    const waiting = `a backlog of ${count(backlog)}`;
    if (flow.detached) yield say("warn", `is detached, with ${waiting}: ${flow.detached}`);
    else if (flow.stalled) yield say("warn", `is stalled, with ${waiting} or more: ${flow.stalled}`);
    else if (flow.paused) yield say(growth > 0 ? "warn" : "note", `is paused, with ${waiting}`);
    else if (growth > 0 && flow.oldest_age >= 3) yield say("warn", `has ${waiting}, growing by ${rate(growth)}`);
    else if (acked === 0 && flow.oldest_age >= 60 && flow.in_flight === 0 && recent.seconds > 0) {
      yield say("warn", `has ${waiting} that is not moving; the oldest has waited ${duration(flow.oldest_age)}`);
    }
    if (dead === 0) continue;
    const [noun, href] =
      kind === "groups"
        ? ["dead letter", link(`groups/${name}`)]
        : ["failed job", link("jobs", { queue: name, state: "failed" })];
    const text = `has ${plural(dead, noun)}${died > 0 ? `, growing by ${rate(died)}` : ""}`;
    yield about(subject, href)(died > 0 ? "warn" : "note", text);
  }
}
