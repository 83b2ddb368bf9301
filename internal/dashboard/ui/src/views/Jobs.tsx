import { useState } from "preact/hooks";
import { count } from "../format";
import { api } from "../node/api";
import { useLive } from "../node/live";
import { usePoll } from "../node/poll";
import { jobStates } from "../node/types";
import { fieldOf } from "../parts/Action";
import { JobAction, JobBadge } from "../parts/JobControls";
import { Pager, useTrail } from "../parts/Pager";
import { Fault } from "../parts/Panel";
import { byName, Named, Table } from "../parts/Table";
import { When } from "../parts/When";
import { link, type Place } from "../place";

export function Jobs({ query }: Place) {
  const { queues } = useLive().status;
  const filter = { queue: query.get("queue") ?? "", state: query.get("state") ?? "" };
  const trail = useTrail(`${query}`);
  const [still, setStill] = useState(false);
  const page = usePoll(`${query} ${trail.cursor}`, still ? 0 : 2, () => api.jobs({ ...filter, cursor: trail.cursor }));
  const choice = (key: keyof typeof filter, label: string, values: readonly string[]) => (
    <select
      aria-label={label}
      value={filter[key]}
      onChange={(event) => location.assign(link("jobs", { ...filter, [key]: event.currentTarget.value }))}
    >
      <option value="">Any {key}</option>
      {values.map((value) => (
        <option key={value}>{value}</option>
      ))}
    </select>
  );
  return (
    <div class="panel">
      <div class="toolbar">
        {choice("queue", "Queue", queues.map(byName))}
        {choice("state", "State", jobStates)}
        <label class="check">
          <input type="checkbox" checked={still} onChange={() => setStill(!still)} />
          Hold the list still
        </label>
        <form
          class="buttons"
          onSubmit={(event) => {
            event.preventDefault();
            location.assign(link(`jobs/${fieldOf(new FormData(event.currentTarget), "id")}`));
          }}
        >
          <input name="id" aria-label="Job id" placeholder="Job id" required />
          <button type="submit">Open</button>
        </form>
      </div>
      <Fault error={page.error} />
      <Table
        label="Jobs"
        rows={page.value?.jobs ?? []}
        keyOf={({ id }) => id}
        empty={page.value && "No jobs to show."}
        columns={[
          {
            head: "Job",
            cell: ({ id, queue }) => (
              <Named
                name={
                  <a class="id" href={link(`jobs/${id}`)}>
                    {id}
                  </a>
                }
                detail={queue}
              />
            ),
          },
          { head: "State", cell: ({ state }) => <JobBadge state={state} /> },
          { head: "Last error", look: "extra", cell: ({ error }) => <span class="clamp">{error}</span> },
          { head: "Attempts", look: "figure extra", cell: ({ attempts }) => count(attempts) },
          { head: "Created", look: "figure extra", cell: ({ created }) => <When time={created} /> },
          { head: "Actions", look: "tools", cell: (job) => <JobAction job={job} refresh={page.refresh} /> },
        ]}
      />
      <Pager trail={trail} next={page.value?.cursor} />
    </div>
  );
}
