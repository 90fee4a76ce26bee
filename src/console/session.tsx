// Who is signed in, and signing in and out.

import { createContext, type JSX } from "preact";
import { useContext, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Identity } from "../api/operations.js";
import { api, hasCode, storedKey } from "./api.js";
import icon from "./icon.svg";
import { type Loaded, useLoad } from "./load.js";
import { Field, submitting } from "./parts/fields.js";
import { Notice } from "./parts/states.js";
import { Message } from "./parts/text.js";

export type Scope = Identity["scopes"][number];

export const IdentityContext = createContext<Identity>({
  name: "",
  tenant: "",
  scopes: [],
  authenticated: true,
  tenants: [],
});

export function useIdentity(): Identity {
  return useContext(IdentityContext);
}

/** Read afresh by each view, since a tenant may have been added after signing in. */
export function useTenants(): Loaded<string[]> {
  return useLoad(async (signal) => (await api<Identity>("/whoami", { signal })).tenants, []);
}

export function useScope(scope: Scope): boolean {
  return useIdentity().scopes.includes(scope);
}

/** Far longer than any key that the service makes, and short enough for the headers that servers accept. */
const MAX_KEY_LENGTH = 4096;

let linkFailed = false;

function firstFault({ refused, error, local }: SignInProps): string {
  if (linkFailed) return "This link no longer works. Each works once, and the terminal then shows the next.";
  if (!refused) return "";
  if (hasCode(error, "unauthorized") && error.faults.some(({ path }) => path === "expires_at")) return error.message;
  return `The service does not know this key. ${local ? "It makes a new one at each start." : "It may have been removed."}`;
}

/** If the address is a sign-in link, takes its code out of the address, and trades it for the operator key. */
export async function redeemLink(): Promise<void> {
  const code = /^#sign-in=(\w+)/.exec(location.hash)?.[1];
  if (!code) return;
  history.replaceState(history.state, "", location.pathname + location.search);
  const headers = { authorization: `Bearer ${code}` };
  try {
    storedKey.set((await api<{ key: string }>("/console/sign-in", { method: "POST", headers })).key);
  } catch {
    linkFailed = true;
  }
}

/** Reloads the page, so that the next user finds nothing left in memory. The URL stays, for the next key to open. */
function signOut(): void {
  storedKey.clear();
  history.replaceState(null, "");
  location.reload();
}

export function SignOut({ class: className }: { class: string }): JSX.Element {
  return (
    <button type="button" class={className} onClick={signOut}>
      Sign out
    </button>
  );
}

interface SignInProps {
  refused: boolean;
  error: Error | undefined;
  /** Whether the service has no auth file. */
  local: boolean;
  onKey(key: string): void;
}

export function SignIn(props: SignInProps): JSX.Element {
  const { local, onKey } = props;
  const input = useRef<HTMLInputElement>(null);
  const [fault, setFault] = useState(firstFault(props));
  useLayoutEffect(() => input.current?.focus(), []);

  function submit(): void {
    linkFailed = false;
    const key = input.current?.value.trim() ?? "";
    if (key.length > MAX_KEY_LENGTH) setFault("This is too long to be a key. Paste the key alone.");
    else if (/^[!-~]+$/.test(key)) onKey(key);
    else setFault("A key has no spaces or special characters. Paste the key alone.");
  }

  return (
    <main class="sign-in">
      <form class="panel padded stack" onSubmit={submitting(submit)}>
        <img src={icon} alt="" width={36} height={36} />
        <h1>Sign in to Shield PDP</h1>
        <p class="muted">
          {local ? "Open the link in the service's terminal, or paste the key from " : "Paste a key from "}
          <code>shield-pdp keys {local ? "operator" : "add"}</code>. It is kept in this tab until you close it or sign
          out.
        </p>
        <Field label="Key">{(id) => <input id={id} ref={input} type="password" autocomplete="off" required />}</Field>
        {fault && (
          <Notice tone="bad">
            <Message>{fault}</Message>
          </Notice>
        )}
        <button type="submit" class="primary">
          Sign in
        </button>
      </form>
    </main>
  );
}
