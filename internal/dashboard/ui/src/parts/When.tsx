import { moment, relative } from "../format";
import { useLive } from "../node/live";

/** Shows how far a time is from the node's own, so that the reader's clock does not matter. */
export function When({ time }: { time: string }) {
  return (
    <time dateTime={time} title={moment(time)}>
      {relative(time, useLive().status.taken)}
    </time>
  );
}
