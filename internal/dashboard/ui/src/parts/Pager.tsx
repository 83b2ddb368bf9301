import { useState } from "preact/hooks";

/** Keeps the cursors that have led to the present page of a listing, which begins again when its key changes. */
export function useTrail(key: string) {
  const [state, setState] = useState({ key, cursors: [] as string[] });
  const cursors = state.key === key ? state.cursors : [];
  return { cursors, cursor: cursors.at(-1) ?? "", go: (to: string[]) => setState({ key, cursors: to }) };
}

export function Pager({ trail, next }: { trail: ReturnType<typeof useTrail>; next?: string }) {
  const { cursors, go } = trail;
  if (cursors.length === 0 && !next) return null;
  return (
    <div class="pager">
      <span>Page {cursors.length + 1}</span>
      <button type="button" aria-disabled={cursors.length === 0} onClick={() => go(cursors.slice(0, -1))}>
        Previous
      </button>
      <button type="button" aria-disabled={!next} onClick={() => next && go([...cursors, next])}>
        Next
      </button>
    </div>
  );
}
