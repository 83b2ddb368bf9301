import { useLayoutEffect, useRef } from "preact/hooks";
import { fieldOf } from "../parts/Action";
import { Fault } from "../parts/Panel";

export function SignIn({ fault, signIn }: { fault?: string; signIn(token: string): void }) {
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    document.title = "Sign in · weir";
    input.current?.focus();
  }, []);
  return (
    <main class="gate">
      <form
        class="panel"
        onSubmit={(event) => {
          event.preventDefault();
          signIn(fieldOf(new FormData(event.currentTarget), "token"));
        }}
      >
        <h1 class="brand">
          <img src="assets/icon.svg" alt="" />
          Sign in to weir
        </h1>
        <label>
          API token
          <input ref={input} name="token" type="password" autocomplete="off" aria-describedby="where" required />
        </label>
        <Fault error={fault} />
        <button type="submit" class="primary">
          Sign in
        </button>
        <p id="where" class="hint">
          It is <code>api.token</code> in the configuration. Without that, weir keeps one in its data folder:{" "}
          <code>cat weir-data/token</code>. The browser forgets it when this tab closes.
        </p>
      </form>
    </main>
  );
}
