// Lists that may be long: those that come from the API a page at a time, and those that are drawn a part at a time.
import type { ComponentChild, JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import type { Fault } from "../../api/problems.js";
import { api, type Query, withQuery } from "../api.js";
import { numberText } from "../format.js";
import { type Action, type Loaded, useAction, useLoad } from "../load.js";
import { currentVisit } from "../router.js";
import { ErrorNotice, type Tone } from "./states.js";
import { Message, marked } from "./text.js";

interface Pages<Page> extends Loaded<Page[]> {
  /** Undefined once the last page is in. */
  loadMore: (() => void) | undefined;
  more: Action;
}

/** A reply, and the pages that its `next_cursor` leads to. With `keep`, going back finds the same pages. */
export function usePages<Page extends object>(path: string, query: Query, { keep = false } = {}): Pages<Page> {
  const url = withQuery(path, query);
  const kept = keep ? (currentVisit().kept as Map<string, Page[]>) : undefined;
  const first = useLoad(async (signal) => kept?.get(url) ?? [await api<Page>(url, { signal })], [url, kept]);
  const [grown, setGrown] = useState<Page[]>([]);
  const more = useAction();
  const extended = useRef<Page[]>(undefined);
  const pages = first.value && (grown[0] === first.value[0] ? grown : first.value);
  if (pages) kept?.set(url, pages);
  const cursor = (pages?.at(-1) as { next_cursor?: string | null } | undefined)?.next_cursor;

  function loadMore(): void {
    extended.current = pages;
    more.run(async () => setGrown([...(pages ?? []), await api<Page>(path, { query: { ...query, cursor } })]));
  }
  function reload(): void {
    kept?.delete(url);
    first.reload();
  }
  return {
    value: pages,
    error: first.error,
    reload,
    loadMore: cursor ? loadMore : undefined,
    // A failure to extend one list says nothing about the next.
    more: extended.current === pages ? more : { ...more, error: undefined },
  };
}

export function LoadOlder({ pages: { loadMore, more } }: { pages: Pages<unknown> }): JSX.Element | null {
  if (!loadMore) return null;
  return (
    <>
      <ErrorNotice error={more.error} />
      <button type="button" class="centred" aria-disabled={more.busy} onClick={loadMore}>
        {more.busy ? "Loading…" : "Load older"}
      </button>
    </>
  );
}

const FIRST_ITEMS = 20;
const MORE_ITEMS = 500;

type ListProps<Item> = { items: Item[]; draw(item: Item): ComponentChild };

/** The start of a list that may be long, and a count of the rest. */
export function ExpandableList<Item>({ items, draw }: ListProps<Item>): JSX.Element {
  const [shown, setShown] = useState(FIRST_ITEMS);
  return (
    <>
      <ul class="expandable-list">{items.slice(0, shown).map(draw)}</ul>
      {items.length > shown && (
        <button type="button" class="small" onClick={() => setShown(shown + MORE_ITEMS)}>
          Show more ({numberText(items.length - shown)} not shown)
        </button>
      )}
    </>
  );
}

/** A path that can wrap at its dots. */
function Path({ children: path }: { children: string }): JSX.Element {
  return <code dir="ltr">{path.split(/(?=\.)/).map((step) => [<wbr key="break" />, marked(step)])}</code>;
}

type FaultsProps = { faults: Fault[]; tone: Tone; onLine?(line: number): void };

export function Faults({ faults, tone, onLine }: FaultsProps): JSX.Element {
  const draw = ({ line, path, message }: Fault): JSX.Element => (
    <li class={tone}>
      <p class="muted">
        {line && onLine && (
          <button type="button" class="link" onClick={() => onLine(line)}>
            Line {line}
          </button>
        )}{" "}
        {path && <Path>{path}</Path>}
      </p>
      <Message>{message}</Message>
    </li>
  );
  return <ExpandableList items={faults} draw={draw} />;
}
