import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { wordsOf } from "../node/api";
import { Fault } from "./Panel";

interface Props {
  title: string;
  verb: string;
  danger?: boolean;
  /** The dialog closes once this has succeeded, and shows why if it fails. */
  submit(form: FormData): Promise<void>;
  onClose(): void;
  children: ComponentChildren;
}

export function Dialog({ title, verb, danger, submit, onClose, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [state, setState] = useState<{ busy?: boolean; fault?: string }>({});
  const id = useId();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const close = () => dialog.current?.close();
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={onClose}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          if (state.busy) return;
          setState({ busy: true });
          submit(new FormData(event.currentTarget)).then(close, (error) => setState({ fault: wordsOf(error) }));
        }}
      >
        <h2 id={id}>{title}</h2>
        {children}
        <Fault error={state.fault} />
        <div class="buttons">
          <button type="button" onClick={close}>
            Back
          </button>
          <button type="submit" class={danger ? "danger" : "primary"} aria-busy={state.busy}>
            {verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}
