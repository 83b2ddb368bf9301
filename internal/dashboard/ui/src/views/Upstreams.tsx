import { useState } from "preact/hooks";
import { count, duration, percent, rate, share } from "../format";
import { examine, verdicts } from "../health/upstream";
import { api } from "../node/api";
import { quantile } from "../node/latency";
import { useLive } from "../node/live";
import type { Server, Upstream } from "../node/types";
import { Action, fieldOf } from "../parts/Action";
import { Badge } from "../parts/Badge";
import { Finder } from "../parts/Finder";
import { Symptoms } from "../parts/Findings";
import { Facts, Gauge, Panel } from "../parts/Panel";
import { Remedy } from "../parts/Remedy";
import { Named, Table } from "../parts/Table";

export function Upstreams() {
  return (
    <Finder
      noun="upstreams"
      items={useLive().status.upstreams}
      perPage={10}
      textOf={({ name, servers }) => `${name} ${servers.map(nameOf)}`}
    >
      {(shown) => shown.map((upstream) => <UpstreamPanel key={upstream.name} upstream={upstream} />)}
    </Finder>
  );
}

export function PoolGauge({ pool: { active, max, auto } }: Pick<Upstream, "pool">) {
  const text = `${count(active)} of ${count(max)}${auto ? " (auto)" : ""}`;
  return <Gauge label="Pool in use" used={active} of={max} text={text} />;
}

function UpstreamPanel({ upstream }: { upstream: Upstream }) {
  const live = useLive();
  const { name, pool, servers } = upstream;
  const { tone, symptoms } = examine(upstream, live);
  const { requests = 0, errors = 0, shed, latency = [] } = live.recent.upstreams.get(name) ?? {};
  return (
    <Panel title={name} badge={<Badge tone={tone}>{verdicts[tone]}</Badge>} tools={<Resize upstream={upstream} />}>
      <Symptoms of={symptoms} />
      <Facts
        of={{
          Breaker: upstream.breaker,
          Pool: <PoolGauge pool={pool} />,
          Queue: `${count(pool.queued)} of ${count(pool.queue)}`,
          Requests: rate(requests),
          Errors: percent(share(errors, requests)),
          Shed: rate(shed),
          p50: duration(quantile(0.5, latency, live.status.latency_bounds)),
          p99: duration(quantile(0.99, latency, live.status.latency_bounds)),
        }}
      />
      <Table
        label={`Servers of ${name}`}
        rows={servers}
        keyOf={({ url, address }) => `${url} ${address}`}
        columns={[
          { head: "Server", cell: ({ url, address }) => <Named name={url} detail={address} /> },
          {
            head: "Health",
            cell: ({ health, drained }) => (
              <Badge tone={health !== "up" ? "bad" : drained ? "note" : "good"}>
                {health + (drained ? ", drained" : "")}
              </Badge>
            ),
          },
          { head: "Weight", look: "figure extra", cell: ({ weight }) => count(weight) },
          { head: "Active", look: "figure", cell: ({ active }) => count(active) },
          { head: "Idle", look: "figure extra", cell: ({ idle }) => count(idle) },
          { head: "Actions", look: "tools", cell: (server) => <Drain upstream={upstream} server={server} /> },
        ]}
      />
      <Remedy upstream={name} tone={tone} />
    </Panel>
  );
}

const nameOf = ({ url, address }: Server) => address ?? url;

function Drain({ upstream: { name, servers }, server }: { upstream: Upstream; server: Server }) {
  // The call replaces the whole list.
  const drain = servers.filter((other) => (other === server ? !other.drained : other.drained)).map(nameOf);
  const done = `${nameOf(server)} ${server.drained ? "gets requests again" : "gets no new requests"}.`;
  const last = {
    title: `Drain the last server of ${name}?`,
    body: <p>This node will then refuse all requests for {name}.</p>,
  };
  return (
    <Action
      verb={server.drained ? "Undrain" : "Drain"}
      object={nameOf(server)}
      ask={drain.length === servers.length ? last : undefined}
      run={() => api.changeUpstream(name, { drain }).then(() => done)}
    />
  );
}

function Resize({ upstream: { name, pool } }: { upstream: Upstream }) {
  const run = async (form: FormData) => {
    await api.changeUpstream(name, { pool: { max: fieldOf(form, "max"), queue: Number(fieldOf(form, "queue")) } });
    return `Resized the pool of ${name}.`;
  };
  const ask = { title: `Resize the pool of ${name}`, verb: "Apply", body: <PoolFields pool={pool} /> };
  return <Action verb="Resize pool" object={`of ${name}`} ask={ask} run={run} />;
}

function PoolFields({ pool }: Pick<Upstream, "pool">) {
  const [first] = useState(pool);
  return (
    <>
      <div class="fields">
        <label>
          Max <input name="max" defaultValue={first.auto ? "auto" : String(first.max)} required />
          <small>Requests under way, or auto.</small>
        </label>
        <label>
          Queue <input name="queue" type="number" min={0} defaultValue={String(first.queue)} required />
          <small>Requests that may wait.</small>
        </label>
      </div>
      <p class="hint">It holds on this node, until a restart or a reload that changes the pool.</p>
    </>
  );
}
