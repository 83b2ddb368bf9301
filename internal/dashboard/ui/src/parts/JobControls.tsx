import type { Tone } from "../health/finding";
import { api } from "../node/api";
import type { Job, JobState } from "../node/types";
import { Action } from "./Action";
import { Badge } from "./Badge";

const tones: Partial<Record<JobState, Tone>> = {
  succeeded: "good",
  failed: "bad",
  retrying: "warn",
  cancelled: "warn",
};

export function JobBadge({ state }: { state: JobState }) {
  return <Badge tone={tones[state] ?? "note"}>{state}</Badge>;
}

/** Cancels or retries a job, whichever its state allows. */
export function JobAction({ job: { id, state }, refresh }: { job: Job; refresh(): Promise<void> }) {
  if (state === "succeeded") return null;
  const hasEnded = state === "failed" || state === "cancelled";
  const run = async () => {
    await api.changeJob(id, hasEnded ? "retry" : "cancel").finally(refresh);
    return `${hasEnded ? "Retried" : "Cancelled"} job ${id}.`;
  };
  return <Action verb={hasEnded ? "Retry" : "Cancel"} object={`job ${id}`} run={run} />;
}
