import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { Fault } from "../../api/problems.js";
import { runLabel, splitInvisible } from "../format.js";
import { Lines } from "../parts/text.js";

/** Must equal the line height in the style sheet. */
const LINE_PIXELS = 20;
/** The browser takes seconds to type in a longer text. */
const MAX_UNDOABLE_CHARACTERS = 20_000;

/** A text box cannot mark what is invisible, so each such line is reported. */
export function invisibleFaults(text: string): Fault[] {
  return text.split("\n").flatMap((line, index) => {
    const runs = splitInvisible(line.replaceAll("\t", " ")).filter((part) => typeof part !== "string");
    const message = `This line holds what cannot be seen: ${runs.slice(0, 5).map(runLabel).join(", ")}`;
    return runs.length > 0 ? [{ path: "", line: index + 1, message }] : [];
  });
}

/** Setting `value` empties the browser's undo history, so the part that differs is put in as if it were typed. */
function replaceUndoably(box: HTMLTextAreaElement, text: string): void {
  const [old, next] = [[...box.value], [...text]];
  const shorter = Math.min(old.length, next.length);
  let [start, end] = [0, 0];
  while (start < shorter && old[start] === next[start]) start++;
  while (start + end < shorter && old.at(-1 - end) === next.at(-1 - end)) end++;
  const typed = next.slice(start, next.length - end).join("");
  if (typed.length <= MAX_UNDOABLE_CHARACTERS) {
    const offsetOf = (index: number): number => old.slice(0, index).join("").length;
    box.focus();
    box.setSelectionRange(offsetOf(start), offsetOf(old.length - end));
    document.execCommand("insertText", false, typed);
  }
  if (box.value !== text) box.value = text;
}

interface Props {
  text: string;
  faults: Fault[];
  warnings: Fault[];
  /** The line to scroll to. Passing a new object scrolls again, even to the same line. */
  target: { line: number } | undefined;
  /** Without it the text is read-only. */
  onChange?(text: string): void;
}

/** Numbered lines, with those at fault marked. */
export function Source({ text, faults, warnings, target, onChange }: Props): JSX.Element {
  const frame = useRef<HTMLDivElement>(null);
  const box = useRef<HTMLTextAreaElement>(null);
  const count = text.split("\n").length;
  const numbers = useMemo(() => Array.from({ length: count }, (_, index) => index + 1).join("\n"), [count]);
  const readOnly = useMemo(() => !onChange && <Lines>{text}</Lines>, [text]);
  const tones = new Map([
    ...warnings.map(({ line }) => [line, "warn"] as const),
    ...faults.map(({ line }) => [line, "bad"] as const),
  ]);

  useLayoutEffect(() => {
    if (box.current) box.current.value = text;
  }, []);

  useLayoutEffect(() => {
    if (box.current && box.current.value !== text) replaceUndoably(box.current, text);
  }, [text]);

  useLayoutEffect(() => {
    const scroller = frame.current?.querySelector<HTMLElement>(".source-text");
    if (!target || !scroller) return;
    scroller.focus();
    if (scroller instanceof HTMLTextAreaElement) {
      const start = text.split("\n", target.line - 1).reduce((sum, line) => sum + line.length + 1, 0);
      scroller.setSelectionRange(start, start);
    }
    scroller.scrollTo(0, (target.line - 1) * LINE_PIXELS - scroller.clientHeight / 2);
  }, [target]);

  function follow({ currentTarget }: Event): void {
    frame.current?.style.setProperty("--scrolled", `${-(currentTarget as HTMLElement).scrollTop}px`);
  }

  return (
    <div ref={frame} class="source">
      <div class="gutter" aria-hidden="true">
        {[...tones].map(
          ([line, tone]) =>
            line && <span key={line} class={tone} data-line={line} style={{ top: `${(line - 1) * LINE_PIXELS}px` }} />,
        )}
        <pre>{numbers}</pre>
      </div>
      {onChange ? (
        <textarea
          class="source-text"
          aria-label="Policy text"
          ref={box}
          wrap="off"
          autocapitalize="off"
          spellcheck={false}
          onScroll={follow}
          onInput={(event) => onChange(event.currentTarget.value)}
        />
      ) : (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
        <section class="source-text" aria-label="Policy text" tabIndex={0} onScroll={follow}>
          {readOnly}
        </section>
      )}
    </div>
  );
}
