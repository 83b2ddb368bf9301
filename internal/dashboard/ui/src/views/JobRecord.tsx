import { moment } from "../format";
import { api } from "../node/api";
import { usePoll } from "../node/poll";
import { Content } from "../parts/Content";
import { JobAction, JobBadge } from "../parts/JobControls";
import { Facts, Fault, Panel } from "../parts/Panel";
import { Table } from "../parts/Table";
import { When } from "../parts/When";
import { link, type Place } from "../place";

export function JobRecord({ item: id }: Place) {
  const { value: job, error, refresh } = usePoll(id, 2, () => api.job(id));
  if (!job) return <Fault error={error} />;
  return (
    <>
      <Panel
        title={`Job ${job.id}`}
        badge={<JobBadge state={job.state} />}
        tools={<JobAction job={job} refresh={refresh} />}
      >
        <Fault error={error} />
        <Facts
          of={{
            Queue: <a href={link("jobs", { queue: job.queue })}>{job.queue}</a>,
            Priority: job.priority,
            Attempts: job.attempts,
            Key: job.key,
            Created: moment(job.created),
            Due: job.run_at && <When time={job.run_at} />,
            Error: job.error || undefined,
          }}
        />
        <Content title="Payload" json={job.payload} />
        {job.progress !== null && <Content title="Progress" json={job.progress} />}
        {job.result !== null && <Content title="Result" json={job.result} />}
      </Panel>
      <Panel title="History">
        <Table
          label="History"
          rows={job.history}
          keyOf={(_, index) => index}
          columns={[
            { head: "Time", cell: ({ at }) => moment(at) },
            { head: "State", cell: ({ state }) => <JobBadge state={state} /> },
            { head: "By", cell: ({ by }) => by },
            { head: "Error", cell: (event) => event.error },
          ]}
        />
      </Panel>
    </>
  );
}
