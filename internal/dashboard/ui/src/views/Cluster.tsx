import { size } from "../format";
import { ofCluster } from "../health/concerns";
import { useLive } from "../node/live";
import type { Member } from "../node/types";
import { Badge } from "../parts/Badge";
import { Concerns } from "../parts/Findings";
import { Panel } from "../parts/Panel";
import { byName, Named, Table } from "../parts/Table";
import { When } from "../parts/When";

export function Cluster() {
  const { status } = useLive();
  const { cluster } = status;
  if (!cluster) {
    return (
      <p class="panel empty">
        This node runs alone. With <code>bus.cluster</code> or <code>bus.nats</code>, several share their bus, purges
        and switches.
      </p>
    );
  }
  const roles = (name: string) =>
    [name === cluster.owner && "runs the bus", name === cluster.node && "this node"].filter(Boolean).join(", ");
  return (
    <>
      <Concerns title="Needs attention" of={[...ofCluster(status)]} />
      <Panel title="Nodes">
        <Table
          label="Nodes"
          rows={cluster.nodes}
          keyOf={byName}
          empty="No node has been heard from."
          columns={[
            { head: "Node", cell: ({ name }) => <Named name={name} detail={roles(name)} /> },
            { head: "State", cell: (node) => <MemberState node={node} /> },
            { head: "Version", look: "extra", cell: ({ version }) => version },
            { head: "File", look: "extra", cell: ({ file }) => <code>{file}</code> },
            { head: "Free disk", look: "figure", cell: ({ free_disk }) => (free_disk > 0 ? size(free_disk) : "–") },
            { head: "Heard", look: "figure", cell: ({ heard }) => <When time={heard} /> },
          ]}
        />
      </Panel>
    </>
  );
}

function MemberState({ node }: { node: Member }) {
  if (!node.up) return <Badge tone="bad">silent</Badge>;
  return node.replicated ? <Badge tone="good">up</Badge> : <Badge tone="warn">catching up</Badge>;
}
