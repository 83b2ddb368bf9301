import { useState } from "preact/hooks";
import { count, moment, plural } from "../format";
import { api } from "../node/api";
import { useLive } from "../node/live";
import { usePoll } from "../node/poll";
import type { DeadLetter } from "../node/types";
import { Action } from "../parts/Action";
import { Content } from "../parts/Content";
import { Pager, useTrail } from "../parts/Pager";
import { Facts, Fault, Panel } from "../parts/Panel";
import { Named, Table } from "../parts/Table";
import { When } from "../parts/When";
import type { Place } from "../place";

export function DeadLetters({ item: group }: Place) {
  const dead = useLive().status.bus.groups.find(({ name }) => name === group)?.dead ?? 0;
  const trail = useTrail(group);
  const page = usePoll(trail.cursor, 5, () => api.deadLetters(group, trail.cursor));
  const [opened, open] = useState<string>();
  const take = (verb: "replay" | "discard", ids?: string[]) => async () => {
    const { replayed, discarded } = await api.takeDead(group, verb, ids);
    await page.refresh();
    if (!ids) trail.go([]);
    return `${verb === "replay" ? "Replayed" : "Discarded"} ${plural(replayed ?? discarded ?? 0, "dead letter")}.`;
  };
  const all = `${plural(dead, "dead letter")} of ${group}`;
  const forGood = <p>What is discarded cannot be brought back.</p>;
  const tools = (
    <>
      <Action
        verb="Replay all"
        idle={dead === 0}
        ask={{
          title: `Replay ${all}?`,
          verb: "Replay all",
          body: <p>They go back to the group, behind its backlog.</p>,
        }}
        run={take("replay")}
      />
      <Action
        verb="Discard all"
        idle={dead === 0}
        ask={{ title: `Discard ${all}?`, body: forGood }}
        run={take("discard")}
      />
    </>
  );
  return (
    <Panel title={`Dead letters of ${group}`} badge={<small>{count(dead)}, the oldest first</small>} tools={tools}>
      <Fault error={page.error} />
      <Table
        label="Dead letters"
        rows={page.value?.messages ?? []}
        keyOf={({ id }) => id}
        empty={page.value && "There are none."}
        under={(letter) => letter.id === opened && <Letter letter={letter} />}
        columns={[
          { head: "Message", cell: ({ id, topic }) => <Named name={topic} detail={id} /> },
          { head: "Last error", look: "extra", cell: ({ error }) => <span class="clamp">{error}</span> },
          { head: "Attempts", look: "figure extra", cell: ({ attempts }) => count(attempts) },
          { head: "Died", look: "figure extra", cell: ({ died }) => <When time={died} /> },
          {
            head: "Actions",
            look: "tools",
            cell: ({ id }) => (
              <>
                <button
                  type="button"
                  aria-label={`Details of ${id}`}
                  aria-expanded={id === opened}
                  onClick={() => open(id === opened ? undefined : id)}
                >
                  Details
                </button>
                <Action verb="Replay" object={id} run={take("replay", [id])} />
                <Action
                  verb="Discard"
                  object={id}
                  ask={{ title: "Discard this dead letter?", body: forGood }}
                  run={take("discard", [id])}
                />
              </>
            ),
          },
        ]}
      />
      <Pager trail={trail} next={page.value?.cursor} />
    </Panel>
  );
}

function Letter({ letter }: { letter: DeadLetter }) {
  const { published, died, attempts, key, error, headers } = letter;
  return (
    <>
      <Facts of={{ Published: moment(published), Died: moment(died), Attempts: attempts, Key: key, Error: error }} />
      {Object.keys(headers).length > 0 && <Content title="Headers" json={headers} />}
      <Content title="Body" json={letter.body} base64={letter.body_base64} />
    </>
  );
}
