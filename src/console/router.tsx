import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { PREFIX, type Query, withQuery } from "./api.js";
import { useEvent } from "./load.js";

// A visit is one entry in the tab's history. What the user did during it is kept in memory, so that Back finds it again.

const MAX_VISITS = 50;
/** Any of these means that the user has taken over the scrolling. */
const USER_EVENTS = ["wheel", "pointerdown", "keydown"];

/** What `history.state` holds. */
interface EntryState {
  id: number;
  /** The URL of the entry before this one. */
  from?: string;
  /** What a link carried that must stay out of a URL. */
  data?: unknown;
}

interface Visit {
  kept: Map<string, unknown>;
  /** Undefined until the visit has been left. */
  scrollY?: number;
}

/** In the order of their last use. */
const visits = new Map<number, Visit>();

export function entryState(): EntryState {
  if (!history.state?.id) history.replaceState({ id: Math.random() }, "");
  return history.state;
}

export function currentVisit(): Visit {
  const { id } = entryState();
  const visit: Visit = visits.get(id) ?? { kept: new Map() };
  visits.delete(id);
  visits.set(id, visit);
  for (const old of [...visits.keys()].slice(0, -MAX_VISITS)) visits.delete(old);
  return visit;
}

/** For when the key changes, since the next one may not see the same things. */
export function forgetVisits(): void {
  visits.clear();
}

/** Like `useState`, but the state belongs to the current visit, and is still there when the user comes back to it. */
export function useKept<Value>(name: string, first: Value): [Value, (change: (old: Value) => Value) => void] {
  const [, redraw] = useState({});
  const kept = currentVisit().kept as Map<string, Value>;
  function keep(change: (old: Value) => Value): void {
    kept.set(name, change(kept.get(name) ?? first));
    redraw({});
  }
  return [kept.get(name) ?? first, keep];
}

/** Scrolls back to where a visit was left. The browser would try before the content is there, so this waits for it. */
export function useScrollMemory(): void {
  const visit = currentVisit();
  useLayoutEffect(() => {
    history.scrollRestoration = "manual";
    const stop = new AbortController();
    const { signal } = stop;
    const top = visit.scrollY;
    const growth = new ResizeObserver(() => scrollTo({ top }));
    if (top !== undefined) growth.observe(document.body);
    for (const name of USER_EVENTS) addEventListener(name, () => growth.disconnect(), { signal, passive: true });
    function leave(): void {
      if (currentVisit() !== visit) visit.scrollY = scrollY;
    }
    addEventListener("popstate", leave, { signal });
    return () => {
      growth.disconnect();
      stop.abort();
    };
  }, [visit]);
}

export interface Route {
  view: string;
  /** What follows the view in the path, still encoded: an approval's or a decision's id. */
  id: string | undefined;
  query: Record<string, string | undefined>;
}

export function hrefTo(path: string, query?: Query): string {
  return withQuery(`${PREFIX}/console/${path}`, query);
}

/** `state` carries what must stay out of a URL, such as a call's arguments. */
export function navigate(href: string, { replace = false, state = null as unknown } = {}): void {
  const entry: EntryState = replace ? entryState() : { id: Math.random(), from: location.pathname + location.search };
  history[replace ? "replaceState" : "pushState"]({ ...entry, data: state }, "", href);
  dispatchEvent(new PopStateEvent("popstate"));
}

export function useRoute(): Route {
  useEvent(window, "popstate");
  const [view = "", id] = location.pathname.slice(PREFIX.length).split("/").filter(Boolean).slice(1);
  return { view, id, query: Object.fromEntries(new URLSearchParams(location.search)) };
}

interface LinkProps {
  href: string;
  state?: unknown;
  class?: string;
  current?: boolean;
  tabIndex?: number;
  children: ComponentChildren;
}

/** Handles a plain click on a link. One that asks for a new tab or window is left to the browser. */
function following(go: () => void): (event: MouseEvent) => void {
  return (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go();
  };
}

export function Link({ href, state, current, ...rest }: LinkProps): JSX.Element {
  function go(): void {
    navigate(href, { state });
    scrollTo(0, 0);
  }
  return <a href={href} aria-current={current ? "page" : undefined} onClick={following(go)} {...rest} />;
}

/** Leads to a view's list. If the user came from that list, it goes back to it as it was left. */
export function BackLink({ view, children }: { view: string; children: ComponentChildren }): JSX.Element {
  const { from } = entryState();
  if (from?.split("?")[0] !== hrefTo(view)) return <Link href={hrefTo(view)}>← {children}</Link>;
  return (
    <a href={from} onClick={following(() => history.back())}>
      ← {children}
    </a>
  );
}
