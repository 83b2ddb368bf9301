import { count, duration, few, rate, size } from "../format";
import { api } from "../node/api";
import { useLive } from "../node/live";
import { type FlowRates, flowsOf } from "../node/rates";
import type { Flow, FlowKind } from "../node/types";
import { Action } from "../parts/Action";
import { Badge } from "../parts/Badge";
import { Finder } from "../parts/Finder";
import { Facts, Fault, Gauge, Panel } from "../parts/Panel";
import { byName, type Column, Named, Table } from "../parts/Table";
import { When } from "../parts/When";
import { link } from "../place";

export function Groups() {
  const { status, recent } = useLive();
  const { bytes, max_bytes, delayed, full } = status.bus;
  return (
    <>
      <Flows kind="groups" />
      <Panel title="Bus">
        <Fault error={full && `Publishers are refused: ${full}`} />
        <Facts
          of={{
            Disk: (
              <Gauge label="Disk in use" used={bytes} of={max_bytes} text={`${size(bytes)} of ${size(max_bytes)}`} />
            ),
            Published: rate(recent.published),
            Delayed: count(delayed),
          }}
        />
      </Panel>
    </>
  );
}

export function Queues() {
  return (
    <>
      <Flows kind="queues" />
      <Panel title="Schedules">
        <Table
          label="Schedules"
          rows={useLive().status.schedules}
          keyOf={byName}
          empty="No schedules to show."
          columns={[
            { head: "Schedule", cell: ({ name, error }) => <Named name={name} detail={error} /> },
            { head: "Queue", cell: ({ queue }) => <a href={link("jobs", { queue })}>{queue}</a> },
            { head: "Next", look: "figure", cell: ({ next }) => <When time={next} /> },
          ]}
        />
      </Panel>
    </>
  );
}

const detailOf = ({ detached, stalled, topics, push }: Flow) =>
  detached ?? stalled ?? [topics && few(topics, 3), push && `pushed to ${push.upstream}`].filter(Boolean).join(" · ");

function FlowState({ flow }: { flow: Flow }) {
  const halted = flow.detached ? "detached" : flow.stalled ? "stalled" : flow.paused && "paused";
  return <Badge tone={halted ? "warn" : "good"}>{halted || "running"}</Badge>;
}

function Flows({ kind }: { kind: FlowKind }) {
  const { status, recent } = useLive();
  const isGroup = kind === "groups";
  const home = (name: string, state = "") => (isGroup ? link(`groups/${name}`) : link("jobs", { queue: name, state }));
  const figure = (head: string, of: keyof FlowRates): Column<Flow> => ({
    head,
    look: "figure extra",
    cell: ({ name }) => rate(recent[kind].get(name)?.[of]),
  });
  const dead = isGroup ? "Dead letters" : "Failed";
  const columns: Column<Flow>[] = [
    {
      head: "Name",
      cell: (flow) => <Named name={<a href={home(flow.name)}>{flow.name}</a>} detail={detailOf(flow)} />,
    },
    { head: "State", cell: (flow) => <FlowState flow={flow} /> },
    { head: "Backlog", look: "figure", cell: ({ backlog }) => count(backlog) },
    { head: "Oldest", look: "figure extra", cell: ({ oldest_age }) => duration(oldest_age || null) },
    { head: "In flight", look: "figure extra", cell: ({ in_flight }) => count(in_flight) },
    figure("In", "arrived"),
    figure("Done", "acked"),
    figure("Retried", "retried"),
    {
      head: dead,
      look: "figure extra",
      cell: (flow) =>
        flow.dead > 0 ? (
          <a href={home(flow.name, "failed")} aria-label={`${dead} of ${flow.name}: ${flow.dead}`}>
            {count(flow.dead)}
          </a>
        ) : (
          "0"
        ),
    },
    {
      head: "Actions",
      look: "tools",
      cell: ({ name, paused }) => (
        <Action
          verb={paused ? "Resume" : "Pause"}
          object={name}
          run={() =>
            api.steer(kind, name, paused ? "resume" : "pause").then(() => `${paused ? "Resumed" : "Paused"} ${name}.`)
          }
        />
      ),
    },
  ];
  const empty =
    status.cluster?.owner === "" ? `The ${kind} are unknown while the cluster has no owner.` : `No ${kind} to show.`;
  return (
    <div class="panel">
      <Finder noun={kind} items={flowsOf(status, kind)} textOf={(flow) => `${flow.name} ${detailOf(flow)}`}>
        {(rows) => (
          <Table label={isGroup ? "Groups" : "Queues"} columns={columns} rows={rows} keyOf={byName} empty={empty} />
        )}
      </Finder>
    </div>
  );
}
