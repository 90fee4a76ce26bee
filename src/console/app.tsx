import { type JSX, render } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Identity } from "../api/operations.js";
import { AccessView } from "./access/view.js";
import { api, hasCode, keyEvents, storedKey } from "./api.js";
import { ApprovalsView } from "./approvals/view.js";
import { DecisionsView } from "./decisions/view.js";
import icon from "./icon.svg";
import { useEvent, useLoad } from "./load.js";
import { Await, Empty, Failure } from "./parts/states.js";
import { Text } from "./parts/text.js";
import { PolicyView, UnsavedDrafts } from "./policy/view.js";
import { forgetVisits, hrefTo, Link, navigate, type Route, useRoute, useScrollMemory } from "./router.js";
import { IdentityContext, redeemLink, type Scope, SignIn, SignOut, useIdentity } from "./session.js";
import { TryView } from "./try/view.js";

const VIEWS: { path: string; title: string; scope: Scope; View(route: Route): JSX.Element }[] = [
  { path: "approvals", title: "Approvals", scope: "approve", View: ApprovalsView },
  { path: "decisions", title: "Decisions", scope: "audit", View: DecisionsView },
  { path: "try", title: "Try it", scope: "decide", View: TryView },
  { path: "access", title: "Access", scope: "admin", View: AccessView },
  { path: "policy", title: "Policy", scope: "admin", View: PolicyView },
];

function Content({ route }: { route: Route }): JSX.Element {
  const { scopes } = useIdentity();
  const view = VIEWS.find(({ path }) => path === route.view);
  if (view && scopes.includes(view.scope)) return <view.View {...route} />;
  if (view) {
    return (
      <Empty title={`This key cannot open ${view.title}`}>
        It lacks the scope <code>{view.scope}</code>.
      </Empty>
    );
  }
  if (route.view) return <Empty title="There is no such page">Choose a view above.</Empty>;
  return <Empty title="This key opens no view">It needs one of the scopes approve, audit, decide and admin.</Empty>;
}

function Shell(): JSX.Element {
  const { name, scopes } = useIdentity();
  const route = useRoute();
  const main = useRef<HTMLElement>(null);
  const open = VIEWS.filter(({ scope }) => scopes.includes(scope));
  const landed = useRef(false);
  useScrollMemory();

  useLayoutEffect(() => {
    if (!route.view && open[0]) return navigate(hrefTo(open[0].path, route.query), { replace: true });
    // Move the focus to the top of the new view, as a page load would, for keyboards and screen readers.
    if (landed.current) main.current?.focus({ preventScroll: true });
    landed.current = true;
  }, [route.view, route.id]);

  return (
    <>
      <header class="top">
        <span class="brand">
          <img src={icon} alt="" width={22} height={22} />
          Shield PDP
        </span>
        <nav aria-label="Views">
          {open.map(({ path, title }) => (
            <Link key={path} href={hrefTo(path, { tenant: route.query.tenant })} current={path === route.view}>
              {title}
            </Link>
          ))}
        </nav>
        <span class="identity">
          <Text>{name}</Text>
          <SignOut class="small" />
        </span>
      </header>
      <main ref={main} tabIndex={-1} class="view stack">
        <UnsavedDrafts route={route} />
        <Content route={route} />
      </main>
    </>
  );
}

function App(): JSX.Element {
  const identity = useLoad((signal) => redeemLink().then(() => api<Identity>("/whoami", { signal })), []);
  const [revoked, setRevoked] = useState<Error>();
  useEvent(keyEvents, "refused", (event) => identity.value && setRevoked((event as CustomEvent<Error>).detail));
  // A link that is pasted into this tab changes only the fragment, which loads no page.
  useEvent(window, "hashchange", () => location.hash.startsWith("#sign-in=") && location.reload());

  function signIn(key: string): void {
    storedKey.set(key);
    forgetVisits();
    setRevoked(undefined);
    identity.reload();
  }

  const { name, authenticated } = identity.value ?? {};
  if (revoked || authenticated === false || hasCode(identity.error, "unauthorized")) {
    return (
      <SignIn
        error={revoked ?? identity.error}
        refused={storedKey.get() !== null}
        local={name === "local"}
        onKey={signIn}
      />
    );
  }
  // The key itself may be the cause, as when a proxy refuses its header, so there must be a way to drop it.
  if (identity.error && storedKey.get() !== null) {
    return (
      <main class="view stack">
        <Failure what="the console" error={identity.error} retry={identity.reload} />
        <SignOut class="centred" />
      </main>
    );
  }
  return (
    <Await loaded={identity} what="the console">
      {(value) => (
        <IdentityContext.Provider value={value}>
          <Shell />
        </IdentityContext.Provider>
      )}
    </Await>
  );
}

// The page links to its icon by a relative URL, which would go wrong as the address changes.
document.querySelector("link[rel=icon]")?.setAttribute("href", icon);

render(<App />, document.getElementById("app") as HTMLElement);
