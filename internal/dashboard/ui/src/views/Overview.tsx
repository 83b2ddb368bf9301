import { amount, count, duration, percent, plural, rate, share } from "../format";
import { concernsOf } from "../health/concerns";
import { worstFirst } from "../health/finding";
import { isDegraded } from "../health/remedy";
import { examine, verdicts } from "../health/upstream";
import { quantile } from "../node/latency";
import { useLive } from "../node/live";
import { Badge, Mark } from "../parts/Badge";
import { Chart, type ChartProps } from "../parts/Chart";
import { Concerns, Symptoms } from "../parts/Findings";
import { Facts, Panel } from "../parts/Panel";
import { Remedy } from "../parts/Remedy";
import { byName, Table } from "../parts/Table";
import { When } from "../parts/When";
import { link } from "../place";
import { PoolGauge } from "./Upstreams";

const charts: ChartProps[] = [
  {
    title: "Traffic",
    headline: { figure: "requests", write: amount, unit: "requests a second" },
    write: rate,
    top: 4,
    lines: [
      { figure: "requests", label: "All", look: "first" },
      { figure: "degraded", label: "Degraded", look: "second" },
      { figure: "errors", label: "5xx", look: "third" },
    ],
  },
  {
    title: "Hit ratio",
    headline: { figure: "hitRatio", write: percent, unit: "of reads" },
    write: percent,
    top: 1,
    lines: [{ figure: "hitRatio", label: "From the cache", look: "first" }],
  },
  {
    title: "Latency",
    headline: { figure: "p99", write: duration, unit: "at p99" },
    write: duration,
    top: 0.001,
    lines: [
      { figure: "p50", label: "p50", look: "first" },
      { figure: "p99", label: "p99", look: "second" },
    ],
  },
  {
    title: "Load taken off backends",
    headline: { figure: "spared", write: percent, unit: "never reaches them" },
    write: rate,
    top: 4,
    lines: [
      { figure: "sent", label: "Sent", look: "first" },
      { figure: "asked", label: "Without weir", look: "second" },
    ],
  },
];

export function Overview() {
  const live = useLive();
  const { status, recent } = live;
  const modes = new Map(status.switches.map(({ route, mode }) => [route, mode]));
  const degraded = new Set(
    status.routes.filter(({ name }) => isDegraded(modes.get(name))).map(({ upstream }) => upstream),
  );
  const upstreams = worstFirst(
    status.upstreams.map((u) => ({ ...u, ...examine(u, live), rates: recent.upstreams.get(u.name) })),
  );
  // One that is degraded gets no traffic and so looks well, but its routes are still to be restored.
  const patients = upstreams.filter(({ name, tone }) => tone !== "good" || degraded.has(name));
  const concerns = concernsOf(live);
  const shown = upstreams.slice(0, 10);
  return (
    <>
      <section class="attention" aria-label="Needs attention">
        {patients.map(({ name, tone, symptoms }) => (
          <Panel
            key={name}
            title={name}
            look={`patient ${tone === "good" ? "warn" : tone}`}
            badge={
              <span class="verdict">
                upstream is{" "}
                {[tone !== "good" && verdicts[tone].toLowerCase(), degraded.has(name) && "degraded"]
                  .filter(Boolean)
                  .join(" and ")}
              </span>
            }
          >
            <Symptoms of={symptoms} />
            <Remedy upstream={name} tone={tone} />
          </Panel>
        ))}
        <Concerns title={patients.length > 0 ? "Also look at" : "Look at"} of={concerns} />
        {patients.length + concerns.length === 0 && (
          <p class="panel calm">
            <Mark tone={recent.seconds > 0 ? "good" : "note"} silent />
            {recent.seconds > 0 ? "Nothing needs attention." : "Measuring…"}
          </p>
        )}
      </section>
      <div class="charts">
        {charts.map((chart) => (
          <Chart key={chart.title} {...chart} />
        ))}
      </div>
      <Panel
        title="Upstreams"
        tools={
          shown.length < upstreams.length && <a href={link("upstreams")}>All {plural(upstreams.length, "upstream")}</a>
        }
      >
        <Table
          label="Upstreams"
          rows={shown}
          keyOf={byName}
          empty="The configuration has no upstreams."
          columns={[
            { head: "Name", cell: ({ name }) => <a href={link("upstreams", { find: name })}>{name}</a> },
            { head: "Health", cell: ({ tone }) => <Badge tone={tone}>{verdicts[tone]}</Badge> },
            { head: "Breaker", look: "extra", cell: ({ breaker }) => breaker },
            { head: "Pool", look: "extra", cell: ({ pool }) => <PoolGauge pool={pool} /> },
            { head: "Requests", look: "figure", cell: ({ rates }) => rate(rates?.requests) },
            {
              head: "Errors",
              look: "figure",
              cell: ({ rates }) => percent(rates && share(rates.errors, rates.requests)),
            },
            {
              head: "p99",
              look: "figure extra",
              cell: ({ rates }) => duration(rates && quantile(0.99, rates.latency, status.latency_bounds)),
            },
          ]}
        />
      </Panel>
      <Panel title="This node">
        <Facts
          of={{
            Version: status.version,
            Started: <When time={status.started} />,
            Connections: count(status.connections),
            Routes: count(status.routes.length),
            "Requests for no route": rate(recent.unmatched),
          }}
        />
      </Panel>
    </>
  );
}
