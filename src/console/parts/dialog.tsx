import type { ComponentChildren, JSX } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { useAction } from "../load.js";
import { submitting } from "./fields.js";
import { ErrorNotice } from "./states.js";

interface Props {
  title: ComponentChildren;
  /** The label of the button that cancels. It comes first, so a stray Enter does no harm. */
  dismiss?: string;
  action?: ComponentChildren;
  onClose(): void;
  children: ComponentChildren;
}

/**
 * A modal that is open while it is mounted. The browser traps the focus, closes it on Escape and restores the focus.
 */
export function Dialog({ title, dismiss = "Cancel", action, onClose, children }: Props): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    return () => element?.close();
  }, []);
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={onClose}>
      <div class="stack">
        <h2 id={id}>{title}</h2>
        {children}
        <div class="controls end">
          <button type="button" onClick={onClose}>
            {dismiss}
          </button>
          {action}
        </div>
      </div>
    </dialog>
  );
}

/** Asks before an act that does harm. `action` is the label of its button. */
export function Confirm({ action, onConfirm, ...rest }: Props & { onConfirm(): void }): JSX.Element {
  const button = (
    <button type="button" class="danger" onClick={onConfirm}>
      {action}
    </button>
  );
  return <Dialog action={button} {...rest} />;
}

interface FormProps extends Omit<Props, "dismiss"> {
  /** What it throws is shown in the dialog. */
  onSubmit(): Promise<void>;
}

/** A dialog with fields. `action` is the label of the button that submits them. */
export function FormDialog({ action, onSubmit, children, ...rest }: FormProps): JSX.Element {
  const { busy, error, run } = useAction();
  const id = useId();
  const button = (
    <button type="submit" form={id} class="primary" aria-disabled={busy}>
      {action}
    </button>
  );
  return (
    <Dialog action={button} {...rest}>
      <form id={id} class="stack" onSubmit={submitting(() => run(onSubmit))}>
        {children}
        <ErrorNotice error={error} />
      </form>
    </Dialog>
  );
}
