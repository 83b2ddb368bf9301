import { useEffect, useRef, useState } from "preact/hooks";

export interface Polled<T> {
  /** The last good reply, which stays through failures. */
  value?: T;
  error?: unknown;
  /** Asks again at once. A reply that is on its way is older, and is dropped. */
  refresh(): Promise<void>;
}

/** Asks now, whenever the key changes, and some seconds after each reply unless they are zero. */
export function usePoll<T>(key: string, seconds: number, ask: (before?: T) => Promise<T>): Polled<T> {
  const [state, setState] = useState<{ key: string; value?: T; error?: unknown }>({ key });
  const again = useRef(async () => {});
  useEffect(() => {
    let turn = 0;
    let timer = 0;
    let value: T | undefined;
    again.current = async () => {
      const mine = ++turn;
      clearTimeout(timer);
      const reply = await ask(value).then(
        (fresh) => ({ value: fresh }),
        (error: unknown) => ({ value, error }),
      );
      if (mine !== turn) return;
      value = reply.value;
      setState({ key, ...reply });
      if (seconds > 0) timer = window.setTimeout(again.current, seconds * 1000);
    };
    again.current();
    return () => {
      turn++;
      clearTimeout(timer);
      again.current = async () => {};
    };
  }, [key, seconds]);
  return { ...(state.key === key && state), refresh: () => again.current() };
}
